/* The Levinson-Durbin recursion: the predictor a[1..n] for the autocorrelation r[0..n]. */
void durbin(int n, double a[n + 1], double r[n + 1])
{
  double previous[n + 1];
#pragma scop
  double error = r[0];
  for (int m = 1; m <= n; m++) {
    double residual = r[m];
    for (int j = 1; j < m; j++)
      residual -= a[j] * r[m - j];
    double reflection = residual / error;
    for (int j = 1; j < m; j++)
      previous[j] = a[j];
    for (int j = 1; j < m; j++)
      a[j] = previous[j] - reflection * previous[m - j];
    a[m] = reflection;
    error *= 1 - reflection * reflection;
  }
#pragma endscop
}
