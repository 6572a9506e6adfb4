#include <stddef.h>
#include <stdint.h>

// Replaces each of w by h pixels with the rounded mean of itself and its source. w is a multiple of 8.
void blend(uint8_t* dst, ptrdiff_t stride, const uint8_t* src, int w, int h);
