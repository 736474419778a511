/* C = alpha S B + beta C, where only the lower triangle of the symmetric S is stored. */
void symm(int m, int n, double alpha, double beta,
          double C[m][n], double S[m][m], double B[m][n])
{
#pragma scop
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k <= i; k++)
        sum += S[i][k] * B[k][j];
      for (int k = i + 1; k < m; k++)
        sum += S[k][i] * B[k][j];
      C[i][j] = alpha * sum + beta * C[i][j];
    }
#pragma endscop
}
