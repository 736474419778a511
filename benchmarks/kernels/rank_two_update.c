/* A += u v' + v u', then x += A' y and w += A x. */
void rank_two_update(int n, double A[n][n], double x[n], double w[n],
                     double u[n], double v[n], double y[n])
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      A[i][j] += u[i] * v[j] + v[i] * u[j];
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      x[j] += A[i][j] * y[i];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      w[i] += A[i][j] * x[j];
#pragma endscop
}
