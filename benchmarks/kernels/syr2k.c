/* The lower triangle of C = alpha (A B' + B A') + beta C. */
void syr2k(int n, int p, double alpha, double beta,
           double C[n][n], double A[n][p], double B[n][p])
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      C[i][j] *= beta;
      for (int k = 0; k < p; k++)
        C[i][j] += alpha * (A[i][k] * B[j][k] + B[i][k] * A[j][k]);
    }
#pragma endscop
}
