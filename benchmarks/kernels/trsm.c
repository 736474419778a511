/* Solves L X = B in place, for a lower triangular L. */
void trsm(int m, int n, double B[m][n], double L[m][m])
{
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      for (int k = 0; k < i; k++)
        B[i][j] -= L[i][k] * B[k][j];
      B[i][j] /= L[i][i];
    }
#pragma endscop
}
