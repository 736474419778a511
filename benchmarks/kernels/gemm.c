/* C = alpha A B + beta C. */
void gemm(int m, int n, int p, double alpha, double beta,
          double C[m][n], double A[m][p], double B[p][n])
{
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      C[i][j] *= beta;
      for (int k = 0; k < p; k++)
        C[i][j] += alpha * A[i][k] * B[k][j];
    }
#pragma endscop
}
