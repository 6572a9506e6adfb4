#include <stdio.h>

long checksum(unsigned* words, long count, long rounds);

static unsigned words[4096];

int main(void) {
    printf("%ld\n", checksum(words, 4096, 10000));
    return 0;
}
