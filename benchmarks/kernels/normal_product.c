/* y = A' (A x), by way of t = A x. */
void normal_product(int m, int n, double y[n], double t[m], double A[m][n], double x[n])
{
#pragma scop
  for (int i = 0; i < m; i++) {
    t[i] = 0;
    for (int j = 0; j < n; j++)
      t[i] += A[i][j] * x[j];
  }
  for (int j = 0; j < n; j++) {
    y[j] = 0;
    for (int i = 0; i < m; i++)
      y[j] += A[i][j] * t[i];
  }
#pragma endscop
}
