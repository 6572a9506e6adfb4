#include <stdio.h>

int f(int n, int* out);

int main(int count, char** words) {
    int n = 0;
    if (scanf("%d", &n) == 1 && count == 2) {
        printf("%d\n", f(n, &n));
        fprintf(fopen(words[1], "w"), "%d", n);
    }
    return 0;
}
