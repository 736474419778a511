/* Peaceman-Rachford steps of the heat equation, with Thomas's algorithm along each line. */
void adi(int steps, int n, double r, double u[n][n], double v[n][n],
         double c[n][n], double d[n][n])
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n - 1; j++) {
      c[0][j] = 0;
      d[0][j] = v[0][j] = u[0][j];
      for (int i = 1; i < n - 1; i++) {
        double pivot = 1 + 2 * r - r * c[i - 1][j];
        double right = (1 - 2 * r) * u[i][j] + r * (u[i][j - 1] + u[i][j + 1]);
        c[i][j] = r / pivot;
        d[i][j] = (right + r * d[i - 1][j]) / pivot;
      }
      v[n - 1][j] = u[n - 1][j];
      for (int i = n - 2; i > 0; i--)
        v[i][j] = d[i][j] + c[i][j] * v[i + 1][j];
    }
    for (int i = 1; i < n - 1; i++) {
      c[i][0] = 0;
      d[i][0] = u[i][0];
      for (int j = 1; j < n - 1; j++) {
        double pivot = 1 + 2 * r - r * c[i][j - 1];
        double right = (1 - 2 * r) * v[i][j] + r * (v[i - 1][j] + v[i + 1][j]);
        c[i][j] = r / pivot;
        d[i][j] = (right + r * d[i][j - 1]) / pivot;
      }
      for (int j = n - 2; j > 0; j--)
        u[i][j] = d[i][j] + c[i][j] * u[i][j + 1];
    }
  }
#pragma endscop
}
