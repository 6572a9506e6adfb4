#include <stddef.h>
#include <stdint.h>

// Each pixel becomes the rounded mean of those above and below it, so this reads one row before src and one after.
// The width is a multiple of 8.
void smooth_neon(uint8_t* dst, const uint8_t* src, ptrdiff_t stride, int w, int h);

// dst may be src.
void negate_neon(int16_t* dst, const int16_t* src, size_t n);

// Takes the same time whatever the tag holds.
int same_tag_neon(const uint64_t tag[static 2], const uint64_t guess[static 2]);
