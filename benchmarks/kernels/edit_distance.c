#define min(a, b) ((a) < (b) ? (a) : (b))

/* The Levenshtein distance, by Wagner and Fischer's table. */
void edit_distance(int m, int n, int distance[1], const char a[m], const char b[n])
{
  int d[m + 1][n + 1];
#pragma scop
  for (int i = 0; i <= m; i++)
    d[i][0] = i;
  for (int j = 0; j <= n; j++)
    d[0][j] = j;
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++)
      d[i][j] = min(min(d[i - 1][j], d[i][j - 1]) + 1, d[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
  distance[0] = d[m][n];
#pragma endscop
}
