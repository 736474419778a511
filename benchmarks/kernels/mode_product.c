/* A tensor times a matrix along its last mode, in place. */
void mode_product(int m, int n, int p, double X[m][n][p], double U[p][p])
{
  double fibre[p];
#pragma scop
  for (int a = 0; a < m; a++)
    for (int b = 0; b < n; b++) {
      for (int j = 0; j < p; j++) {
        fibre[j] = 0;
        for (int k = 0; k < p; k++)
          fibre[j] += X[a][b][k] * U[k][j];
      }
      for (int j = 0; j < p; j++)
        X[a][b][j] = fibre[j];
    }
#pragma endscop
}
