/* y = alpha A x + beta B x. */
void summed_products(int n, double alpha, double beta, double y[n],
                     double A[n][n], double B[n][n], double x[n])
{
#pragma scop
  for (int i = 0; i < n; i++) {
    double a = 0, b = 0;
    for (int j = 0; j < n; j++) {
      a += A[i][j] * x[j];
      b += B[i][j] * x[j];
    }
    y[i] = alpha * a + beta * b;
  }
#pragma endscop
}
