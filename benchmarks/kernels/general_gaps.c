#define max(a, b) ((a) > (b) ? (a) : (b))

/* Waterman, Smith and Beyer's alignment, where a gap of length k costs gap[k]. */
void general_gaps(int n, int H[n + 1][n + 1], const int gap[n + 1], const char a[n], const char b[n])
{
#pragma scop
  H[0][0] = 0;
  for (int k = 1; k <= n; k++)
    H[k][0] = H[0][k] = -gap[k];
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= n; j++) {
      H[i][j] = H[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 2 : -1);
      for (int k = 0; k < i; k++)
        H[i][j] = max(H[i][j], H[k][j] - gap[i - k]);
      for (int k = 0; k < j; k++)
        H[i][j] = max(H[i][j], H[i][k] - gap[j - k]);
    }
#pragma endscop
}
