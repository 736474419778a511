/* Solves L x = b by forward substitution. */
void triangular_solve(int n, double x[n], double L[n][n], double b[n])
{
#pragma scop
  for (int i = 0; i < n; i++) {
    double rest = b[i];
    for (int j = 0; j < i; j++)
      rest -= L[i][j] * x[j];
    x[i] = rest / L[i][i];
  }
#pragma endscop
}
