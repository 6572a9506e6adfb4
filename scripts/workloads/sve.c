// Loops of the kinds that a compiler vectorises with SVE2: on floats, pixels and samples, with conditions and a gather.
#include <stdint.h>
#include <stdio.h>

enum { count = 4001, rounds = 1500 };

static float xs[count], ys[count];
static double weights[count];
static uint8_t left[count], right[count], mixed[count];
static int16_t samples[count];
static int32_t values[count], indices[count], looked_up[count];

__attribute__((noinline)) static void scale_and_add(float factor, int size) {
    for (int index = 0; index < size; ++index) {
        ys[index] = factor * ys[index] + xs[index];
    }
}

__attribute__((noinline)) static void widen(int size) {
    for (int index = 0; index < size; ++index) {
        weights[index] = weights[index] * 0.5 + (ys[index] > 1.0F ? ys[index] : xs[index]);
    }
}

__attribute__((noinline)) static unsigned average_and_compare(int size) {
    unsigned difference = 0;
    for (int index = 0; index < size; ++index) {
        mixed[index] = (uint8_t)((left[index] + right[index] + 1) >> 1);
    }
    for (int index = 0; index < size; ++index) {
        difference += (unsigned)__builtin_abs(left[index] - mixed[index]);
    }
    return difference;
}

__attribute__((noinline)) static int filter(int size) {
    int energy = 0;
    for (int index = 0; index < size; ++index) {
        const int scaled = (samples[index] * 181 + values[index] + 64) >> 7;
        const int limited = scaled > 20000 ? 20000 : scaled;
        samples[index] = (int16_t)(limited < -20000 ? -limited / 4 : limited);
        energy ^= limited;
    }
    return energy;
}

__attribute__((noinline)) static void gather(int size) {
    for (int index = 0; index < size; ++index) {
        if (values[index] % 2 != 0) {
            looked_up[index] += values[indices[index]];
        }
    }
}

int main(int argc, char** argv) {
    (void)argv;
    uint32_t seed = 1;
    for (int index = 0; index < count; ++index) {
        seed = seed * 1664525 + 1013904223;
        xs[index] = (float)(seed >> 8) / 1e7F;
        left[index] = (uint8_t)(seed >> 24);
        right[index] = (uint8_t)(seed >> 16);
        values[index] = (int32_t)(seed >> 20) - 2048;
        indices[index] = (int32_t)(seed % count);
    }
    unsigned sum = 0;
    for (int round = 0; round < rounds; ++round) {
        const int size = count - argc - round % 50;
        scale_and_add(0.3F, size);
        widen(size);
        sum += average_and_compare(size) + (unsigned)filter(size);
        gather(size);
    }
    printf("%u %d %.9f\n", sum, looked_up[7] + looked_up[8], weights[5]);
}
