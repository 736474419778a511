/* Damped Jacobi sweeps for Laplace's equation on a line, between two arrays. */
void jacobi_1d(int steps, int n, double u[n], double v[n])
{
#pragma scop
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      v[i] = 0.25 * (u[i - 1] + u[i + 1]) + 0.5 * u[i];
    for (int i = 1; i < n - 1; i++)
      u[i] = 0.25 * (v[i - 1] + v[i + 1]) + 0.5 * v[i];
  }
#pragma endscop
}
