#include <stdio.h>

long sum_to(long n);

int main(void) {
    printf("%ld\n", sum_to(10));
    return 0;
}
