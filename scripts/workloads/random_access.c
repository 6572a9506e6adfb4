// Loads and stores all over 256 MB, so that nearly each one is on another page.
#include <stdint.h>
#include <stdio.h>

enum { count = 1 << 25, steps = 8000000 };
static uint64_t words[count];

int main(void) {
    uint64_t state = 1;
    uint64_t sum = 0;
    for (int step = 0; step < steps; ++step) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        sum += words[(state >> 32) % count]++;
    }
    printf("%lu\n", sum);
    return 0;
}
