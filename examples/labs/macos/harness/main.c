#include <stdio.h>

int my_pow(int base, int exp);

int main(void) {
    printf("Result: %d\n", my_pow(2, 8));
}
