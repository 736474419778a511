/* q = A p and s = A' r, as in a step of the biconjugate gradient method. */
void two_sided_product(int m, int n, double q[m], double s[n],
                       double A[m][n], double p[n], double r[m])
{
#pragma scop
  for (int i = 0; i < m; i++) {
    q[i] = 0;
    for (int j = 0; j < n; j++)
      q[i] += A[i][j] * p[j];
  }
  for (int j = 0; j < n; j++) {
    s[j] = 0;
    for (int i = 0; i < m; i++)
      s[j] += A[i][j] * r[i];
  }
#pragma endscop
}
