// Callbacks from the C library.
#include <stdio.h>
#include <stdlib.h>

enum { count = 1000000 };
static unsigned values[count];

static int compare(const void* left, const void* right) {
    const unsigned a = *(const unsigned*)left;
    const unsigned b = *(const unsigned*)right;
    return (a > b) - (a < b);
}

int main(void) {
    unsigned state = 1;
    for (int index = 0; index < count; ++index) {
        values[index] = state = state * 1664525U + 1013904223U;
    }
    qsort(values, count, sizeof values[0], compare);
    printf("%u %u\n", values[0], values[count / 2]);
    return 0;
}
