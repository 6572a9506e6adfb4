// A filter over bytes and a dot product of floats, as codecs have them.
#include <arm_neon.h>
#include <stdio.h>

enum { count = 1 << 14, rounds = 3000 };
static uint8_t pixels[count + 16];

int main(void) {
    float32x4_t total = vdupq_n_f32(0);
    for (int index = 0; index < count; ++index) {
        pixels[index] = (uint8_t)(index * index);
    }
    for (int round = 0; round < rounds; ++round) {
        for (int index = 0; index < count; index += 16) {
            const uint8x16_t here = vld1q_u8(pixels + index);
            const uint8x16_t next = vld1q_u8(pixels + index + 1);
            const uint16x8_t wide = vmlal_u8(vmull_high_u8(here, next), vget_low_u8(here), vdup_n_u8(3));
            vst1q_u8(pixels + index, veorq_u8(vrhaddq_u8(here, next), vreinterpretq_u8_u16(wide)));
            total = vmlaq_n_f32(total, vcvtq_f32_u32(vpaddlq_u16(wide)), 1e-3F);
        }
    }
    printf("%f\n", vaddvq_f32(total));
    return 0;
}
