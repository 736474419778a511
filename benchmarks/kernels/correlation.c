#include <math.h>

/* Pearson's correlation: each column is centred and scaled to length 1, and R = X' X. */
void correlation(int n, int p, double R[p][p], double X[n][p])
{
#pragma scop
  for (int a = 0; a < p; a++) {
    double mean = 0, squares = 0;
    for (int k = 0; k < n; k++)
      mean += X[k][a];
    mean /= n;
    for (int k = 0; k < n; k++) {
      X[k][a] -= mean;
      squares += X[k][a] * X[k][a];
    }
    double length = squares > 0 ? sqrt(squares) : 1;
    for (int k = 0; k < n; k++)
      X[k][a] /= length;
  }
  for (int a = 0; a < p; a++) {
    for (int b = 0; b < a; b++) {
      R[a][b] = 0;
      for (int k = 0; k < n; k++)
        R[a][b] += X[k][a] * X[k][b];
      R[b][a] = R[a][b];
    }
    R[a][a] = 1;
  }
#pragma endscop
}
