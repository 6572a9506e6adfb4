#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local int calls = 3;
static atomic_long counter;

static long twice(long n) {
    return 2 * n;
}
__attribute__((used)) static long (*choose(void))(long) {
    return twice;
}
long chosen(long n) __attribute__((ifunc("choose")));

__attribute__((weak)) void absent(void);

__attribute__((noinline)) double sum(int count, ...) {
    va_list values;
    va_start(values, count);
    double total = 0;
    while (count-- > 0) {
        total += va_arg(values, double);
    }
    va_end(values);
    return total;
}

__attribute__((noinline)) void round_upward(void) {
    fesetround(FE_UPWARD);
    ++calls;
}

__attribute__((constructor)) static void first(void) {
    atomic_fetch_add(&counter, 2);
}

static void last(void) {
    printf("%d %ld\n", calls, atomic_load(&counter));
}

int main(int argc, char** argv) {
    (void)argv;
    if (atexit(last) != 0) {
        return 1;
    }
    if (absent) {
        absent();
    }
    round_upward();
    const char* word = "convention";
    printf("%ld %.17g %Lg %s\n", chosen(21), sum(2, sin(argc), 1e-30), 1.0L / (argc + 2),
           (const char*)rawmemchr(word, argc - 1) - 4);
    return 0;
}
