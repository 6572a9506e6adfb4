// Large calls of memcpy, memmove, memset and strlen.
#include <stdio.h>
#include <string.h>

enum { size = 1 << 20, rounds = 500 };
static char source[size];
static char target[size];

int main(void) {
    size_t total = 0;
    for (size_t round = 0; round < rounds; ++round) {
        memset(source, 'a' + (int)(round % 26), size - 1 - round);
        source[size - 1 - round] = 0;
        memcpy(target, source, size - round);
        memmove(target + 1, target, size / 2);
        total += strlen(target) + (size_t)target[round];
    }
    printf("%zu\n", total);
    return 0;
}
