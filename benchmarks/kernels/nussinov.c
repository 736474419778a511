#define max(a, b) ((a) > (b) ? (a) : (b))

/* The most nested base pairs in each stretch of an RNA, with A, C, G and U as 0 to 3. */
void nussinov(int n, int best[n][n], const char base[n])
{
#pragma scop
  for (int span = 1; span < n; span++)
    for (int i = 0; i + span < n; i++) {
      int j = i + span;
      best[i][j] = span > 1 ? best[i + 1][j - 1] + (base[i] + base[j] == 3) : 0;
      for (int k = i; k < j; k++)
        best[i][j] = max(best[i][j], best[i][k] + best[k + 1][j]);
    }
#pragma endscop
}
