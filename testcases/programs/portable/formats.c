// printf and scanf, where C leaves no choice. It must print the same on Linux and on macOS.
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void through_list(const char* format, ...) {
    char buffer[8];
    va_list list;
    va_list copy;
    va_start(list, format);
    va_copy(copy, list);
    const int needed = vsnprintf(buffer, sizeof buffer, format, list);
    printf("%d %s ", needed, buffer);
    vfprintf(stdout, format, copy);
    va_end(copy);
    va_end(list);
}

static unsigned draw(unsigned limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(state >> 33) % limit;
}

static void random_conversions(void) {
    static const char* const flags[] = {"", "-", "+", " ", "0", "#", "-+", "+0"};
    static const char* const sizes[] = {"", "1", "7", "20", ".0", ".3", "12.5"};
    static const char* const kinds[] = {"hhd", "hu", "d", "x", "o", "ld", "llu", "zX", "jd", "f", "e", "G", "a"};
    for (int round = 0; round < 3000; ++round) {
        char format[32];
        const unsigned kind = draw(13);
        snprintf(format, sizeof format, "[%%%s%s%s]\n", flags[draw(8)], sizes[draw(7)], kinds[kind]);
        const long number = (long)(((uint64_t)draw(1U << 31) << 33) + draw(1U << 31)) >> draw(64);
        if (kind < 5) {
            printf(format, (int)number);
        } else if (kind < 9) {
            printf(format, number);
        } else {
            printf(format, (double)number / 1024);
        }
    }
}

static void scanning(void) {
    int number = 0;
    int taken = 0;
    signed char small = 0;
    unsigned long large = 0;
    float single = 0;
    double precise = 0;
    char word[16] = "";
    char set[16] = "";
    char three[4] = "";
    int count = sscanf(" -12 0x1f,300 2.5 1e3 word ab]c-xyz", "%d%lx,%hhd%f%lf%s %[]a-c]-%3c%n", &number, &large,
                       &small, &single, &precise, word, set, three, &taken);
    printf("%d: %d %lu %d %g %g %s %s %s %d\n", count, number, large, small, single, precise, word, set, three, taken);
    printf("%d %d %d\n", sscanf("", "%d", &number), sscanf("x", "%d", &number), sscanf("1 ", "%d %d", &number, &taken));
    count = sscanf("7 % 12345 010", "%*d %% %2d%*d%i", &number, &taken);
    printf("%d %d %d\n", count, number, taken);
    while (scanf("%15s %d", word, &number) == 2) {
        printf("%s=%d\n", word, number);
    }
}

int main(void) {
    char* made = NULL;
    printf("%d %s %c %5.2f %% %-6s| %.2s %*d %.*f %" PRId64 "\n", -1, "two", '3', 4.0, "five", "sixty", -4, 7, 1, 8.25,
           INT64_MIN);
    printf("%2$s %1$d %3$Lg\n", 1, "second", 2.5L);
    printf("%d %d %d %d %d %d %d %d %d %g %g %g %g %g %g %g %g %g\n", 1, 2, 3, 4, 5, 6, 7, 8, 9, .1, .2, .3, .4, .5, .6,
           .7, .8, .9);
    through_list("%s-%ld-%g\n", "list", 1L << 40, 0.5);
    printf("%d\n", asprintf(&made, "%ls %c", L"wide", 'x'));
    fflush(stdout);
    dprintf(1, "%s\n", made);
    free(made);
    random_conversions();
    scanning();
    return 0;
}
