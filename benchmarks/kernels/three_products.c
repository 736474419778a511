/* P = (A B) (C D), with each inner product summed in a scalar. */
void three_products(int n, double P[n][n], double L[n][n], double R[n][n],
                    double A[n][n], double B[n][n], double C[n][n], double D[n][n])
{
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += A[i][k] * B[k][j];
      L[i][j] = sum;
    }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += C[i][k] * D[k][j];
      R[i][j] = sum;
    }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += L[i][k] * R[k][j];
      P[i][j] = sum;
    }
#pragma endscop
}
