/* Repeated smoothing of an image that is stored flat, with a pitch between its rows.
 *
 *   polyopt explain examples/smooth.c
 *   polyopt check examples/smooth.c rows=30 columns=40 pitch=48 -DPASSES=3 -DREAL=double
 */
#include <stddef.h>

#ifndef REAL
#define REAL float
#endif
#ifndef PASSES
#define PASSES 10
#endif

#define AT(image, y, x) image[(size_t)(y) * pitch + (x)]

static inline REAL blend(REAL before, REAL here, REAL after)
{
  return (before + 2 * here + after) / 4;
}

void smooth(int rows, int columns, int pitch, REAL *restrict image, REAL *restrict spare)
{
#pragma scop
  for (int pass = 0; pass < PASSES; pass++) {
    for (int y = 0; y < rows; y++)
      for (int x = 1; x < columns - 1; x++)
        AT(spare, y, x) = blend(AT(image, y, x - 1), AT(image, y, x), AT(image, y, x + 1));
    for (int y = 1; y < rows - 1; y++)
      for (int x = 1; x < columns - 1; x++)
        AT(image, y, x) = blend(AT(spare, y - 1, x), AT(spare, y, x), AT(spare, y + 1, x));
  }
#pragma endscop
}
