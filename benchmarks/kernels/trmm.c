/* B = U B in place, for an upper triangular U. */
void trmm(int m, int n, double B[m][n], double U[m][m])
{
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      B[i][j] *= U[i][i];
      for (int k = i + 1; k < m; k++)
        B[i][j] += U[i][k] * B[k][j];
    }
#pragma endscop
}
