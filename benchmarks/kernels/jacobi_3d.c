/* Explicit steps of the heat equation in a cube, between two arrays. */
void jacobi_3d(int steps, int n, double r, double u[n][n][n], double v[n][n][n])
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          v[i][j][k] = (1 - 6 * r) * u[i][j][k]
                     + r * (u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k]
                          + u[i][j + 1][k] + u[i][j][k - 1] + u[i][j][k + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          u[i][j][k] = (1 - 6 * r) * v[i][j][k]
                     + r * (v[i - 1][j][k] + v[i + 1][j][k] + v[i][j - 1][k]
                          + v[i][j + 1][k] + v[i][j][k - 1] + v[i][j][k + 1]);
  }
#pragma endscop
}
