#define max(a, b) ((a) > (b) ? (a) : (b))

/* Gotoh's local alignment, where a gap of length k costs open + (k - 1) extend. */
void affine_gaps(int m, int n, int open, int extend, int H[m + 1][n + 1], int E[m + 1][n + 1],
                 int F[m + 1][n + 1], const char a[m], const char b[n])
{
#pragma scop
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++) {
      E[i][j] = max(E[i][j - 1] - extend, H[i][j - 1] - open);
      F[i][j] = max(F[i - 1][j] - extend, H[i - 1][j] - open);
      int diagonal = H[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 2 : -1);
      H[i][j] = max(max(diagonal, 0), max(E[i][j], F[i][j]));
    }
#pragma endscop
}
