#include "dsp.h"

void blend(uint8_t* dst, ptrdiff_t stride, const uint8_t* src, int w, int h) {
    for (int y = 0; y < h; ++y, dst += stride, src += w) {
        for (int x = 0; x < w; ++x) {
            dst[x] = (uint8_t)((dst[x] + src[x] + 1) / 2);
        }
    }
}
