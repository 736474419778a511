/* Gauss-Seidel sweeps for Laplace's equation in a cube. */
void seidel_3d(int steps, int n, double u[n][n][n])
{
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++)
          u[i][j][k] = (u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k]
                      + u[i][j + 1][k] + u[i][j][k - 1] + u[i][j][k + 1]) / 6;
#pragma endscop
}
