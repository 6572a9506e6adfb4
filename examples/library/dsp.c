#include "dsp.h"

static void smooth_c(uint8_t* dst, const uint8_t* src, ptrdiff_t stride, int w, int h) {
    for (int y = 0; y < h; ++y, dst += stride, src += stride) {
        for (int x = 0; x < w; ++x) {
            dst[x] = (uint8_t)((src[x - stride] + src[x + stride] + 1) / 2);
        }
    }
}

static void negate_c(int16_t* dst, const int16_t* src, size_t n) {
    for (size_t index = 0; index < n; ++index) {
        dst[index] = (int16_t)(src[index] == INT16_MIN ? INT16_MAX : -src[index]);
    }
}

static int same_tag_c(const uint64_t tag[static 2], const uint64_t guess[static 2]) {
    return ((tag[0] ^ guess[0]) | (tag[1] ^ guess[1])) == 0;
}

// What a machine without NEON uses.
const struct {
    __typeof__(smooth_c)* smooth;
    __typeof__(negate_c)* negate;
    __typeof__(same_tag_c)* same_tag;
} portable_routines = {smooth_c, negate_c, same_tag_c};
