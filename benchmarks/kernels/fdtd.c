/* Yee's scheme for a transverse magnetic wave in a metal box, driven along one wall. */
void fdtd(int steps, int m, int n, double c, double ez[m][n],
          double hx[m][n], double hy[m][n], double drive[steps])
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n - 1; j++)
        hx[i][j] -= c * (ez[i][j + 1] - ez[i][j]);
    for (int i = 0; i < m - 1; i++)
      for (int j = 0; j < n; j++)
        hy[i][j] += c * (ez[i + 1][j] - ez[i][j]);
    for (int i = 1; i < m - 1; i++)
      for (int j = 1; j < n - 1; j++)
        ez[i][j] += c * (hy[i][j] - hy[i - 1][j] - hx[i][j] + hx[i][j - 1]);
    for (int j = 0; j < n; j++)
      ez[0][j] = drive[t];
  }
#pragma endscop
}
