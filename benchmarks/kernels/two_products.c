/* D = (A B) C, by way of T = A B. */
void two_products(int m, int n, int p, int q, double D[m][q], double T[m][p],
                  double A[m][n], double B[n][p], double C[p][q])
{
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < p; j++) {
      T[i][j] = 0;
      for (int k = 0; k < n; k++)
        T[i][j] += A[i][k] * B[k][j];
    }
  for (int i = 0; i < m; i++)
    for (int j = 0; j < q; j++) {
      D[i][j] = 0;
      for (int k = 0; k < p; k++)
        D[i][j] += T[i][k] * C[k][j];
    }
#pragma endscop
}
