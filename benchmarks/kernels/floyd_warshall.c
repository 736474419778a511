#define min(a, b) ((a) < (b) ? (a) : (b))

/* The lengths of the shortest paths between all pairs of vertices. */
void floyd_warshall(int n, int d[n][n])
{
#pragma scop
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        d[i][j] = min(d[i][j], d[i][k] + d[k][j]);
#pragma endscop
}
