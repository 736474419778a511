/* Gauss-Seidel sweeps for Poisson's equation on a line. */
void seidel_1d(int steps, int n, double u[n], double f[n])
{
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      u[i] = 0.5 * (u[i - 1] + u[i + 1] + f[i]);
#pragma endscop
}
