/* Solves A x = b by Doolittle's factorisation, and substitution forwards and back. */
void doolittle(int n, double A[n][n], double x[n], double b[n])
{
#pragma scop
  for (int i = 0; i < n; i++) {
    for (int j = i; j < n; j++) {
      double u = A[i][j];
      for (int k = 0; k < i; k++)
        u -= A[i][k] * A[k][j];
      A[i][j] = u;
    }
    for (int j = i + 1; j < n; j++) {
      double l = A[j][i];
      for (int k = 0; k < i; k++)
        l -= A[j][k] * A[k][i];
      A[j][i] = l / A[i][i];
    }
  }
  for (int i = 0; i < n; i++) {
    x[i] = b[i];
    for (int k = 0; k < i; k++)
      x[i] -= A[i][k] * x[k];
  }
  for (int i = n - 1; i >= 0; i--) {
    for (int k = i + 1; k < n; k++)
      x[i] -= A[i][k] * x[k];
    x[i] /= A[i][i];
  }
#pragma endscop
}
