// One test of a suite: it does a little work with the C library, checks the result, and ends.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare(const void* left, const void* right) {
    return strcmp(left, right);
}

int main(int count, char** arguments) {
    enum { names = 20, length = 16 };
    const long seed = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
    char(*table)[length] = calloc(names, length);
    for (long index = 0; index < names; ++index) {
        snprintf(table[index], length, "%ld", (seed + index) * 7919 % 1000);
    }
    qsort(table, names, length, compare);
    const int is_sorted = strcmp(table[0], table[names - 1]) <= 0;
    printf("%s %s\n", is_sorted ? "ok" : "not ok", table[0]);
    free(table);
    return !is_sorted;
}
