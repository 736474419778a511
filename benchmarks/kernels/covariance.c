/* The sample covariance of p variables over n observations. */
void covariance(int n, int p, double C[p][p], double mean[p], double X[n][p])
{
#pragma scop
  for (int a = 0; a < p; a++) {
    mean[a] = 0;
    for (int k = 0; k < n; k++)
      mean[a] += X[k][a];
    mean[a] /= n;
  }
  for (int a = 0; a < p; a++)
    for (int b = 0; b <= a; b++) {
      double sum = 0;
      for (int k = 0; k < n; k++)
        sum += (X[k][a] - mean[a]) * (X[k][b] - mean[b]);
      C[a][b] = C[b][a] = sum / (n - 1);
    }
#pragma endscop
}
