#include <math.h>

/* A = Q R by the modified Gram-Schmidt process, with Q left in A. */
void gram_schmidt(int m, int n, double A[m][n], double R[n][n])
{
#pragma scop
  for (int k = 0; k < n; k++) {
    double squares = 0;
    for (int i = 0; i < m; i++)
      squares += A[i][k] * A[i][k];
    R[k][k] = sqrt(squares);
    for (int i = 0; i < m; i++)
      A[i][k] /= R[k][k];
    for (int j = k + 1; j < n; j++) {
      R[k][j] = 0;
      for (int i = 0; i < m; i++)
        R[k][j] += A[i][k] * A[i][j];
      for (int i = 0; i < m; i++)
        A[i][j] -= A[i][k] * R[k][j];
    }
  }
#pragma endscop
}
