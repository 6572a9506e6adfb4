// Calls one of the two kernels of kernels.s: with an argument the one for I8MM, and else the one for SVE2.
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

void blend(uint8_t* out, const uint8_t* first, const uint8_t* second, size_t size, unsigned weight);
void multiply(int32_t out[16], const uint8_t* rows, const int8_t* columns, size_t size);

enum { size = 2048, rounds = 60000 };

int main(int argc, char** argv) {
    (void)argv;
    static uint8_t first[size];
    static uint8_t second[size];
    static uint8_t blended[size];
    for (unsigned index = 0; index < size; ++index) {
        first[index] = (uint8_t)(index * 7);
        second[index] = (uint8_t)(index * index);
    }
    unsigned sum = 0;
    for (unsigned round = 0; round < rounds; ++round) {
        int32_t products[16] = {0};
        if (argc > 1) {
            multiply(products, first, (const int8_t*)second, size);
        } else {
            blend(blended, first, second, size - round % 9, round % 64);
        }
        sum += blended[round % 2000] + (unsigned)products[round % 16];
    }
    printf("%u\n", sum);
}
