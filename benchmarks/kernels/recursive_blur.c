/* A recursive filter with a double pole, run both ways along rows and then columns. */
void recursive_blur(int m, int n, float pole, float image[m][n])
{
  float gain = (1 - pole) * (1 - pole), b1 = 2 * pole, b2 = -pole * pole;
#pragma scop
  for (int i = 0; i < m; i++) {
    float y1 = 0, y2 = 0;
    for (int j = 0; j < n; j++) {
      image[i][j] = gain * image[i][j] + b1 * y1 + b2 * y2;
      y2 = y1;
      y1 = image[i][j];
    }
    y1 = y2 = 0;
    for (int j = n - 1; j >= 0; j--) {
      image[i][j] = gain * image[i][j] + b1 * y1 + b2 * y2;
      y2 = y1;
      y1 = image[i][j];
    }
  }
  for (int j = 0; j < n; j++) {
    float y1 = 0, y2 = 0;
    for (int i = 0; i < m; i++) {
      image[i][j] = gain * image[i][j] + b1 * y1 + b2 * y2;
      y2 = y1;
      y1 = image[i][j];
    }
    y1 = y2 = 0;
    for (int i = m - 1; i >= 0; i--) {
      image[i][j] = gain * image[i][j] + b1 * y1 + b2 * y2;
      y2 = y1;
      y1 = image[i][j];
    }
  }
#pragma endscop
}
