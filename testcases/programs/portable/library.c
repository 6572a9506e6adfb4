// Strings, numbers, callbacks and time. It must print the same on Linux and on macOS.
#include <ctype.h>
#include <errno.h>
#include <fenv.h>
#include <getopt.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static jmp_buf escape;
static _Thread_local int counter = 40;
static int constructed;

__attribute__((constructor)) static void construct(void) {
    constructed = 1;
}
__attribute__((destructor)) static void destruct(void) {
    puts("destructor");
}
static void at_exit(void) {
    puts("atexit");
}
static int compare(const void* left, const void* right) {
    return *(const int*)left - *(const int*)right;
}
static int compare_and_leave(const void* left, const void* right) {
    longjmp(escape, compare(left, right) != 0 ? 7 : 8);
}

static void strings(void) {
    char buffer[32];
    char* rest = NULL;
    strncat(strcat(strcpy(buffer, "one,"), "two,,"), "threefold", 5);
    printf("%zu %s %s %d %d\n", strlen(buffer), strchr(buffer, 't'), strrchr(buffer, ','), strncmp(buffer, "onx", 2),
           strcasecmp("Ab", "aB"));
    for (const char* token = strtok_r(buffer, ",", &rest); token != NULL; token = strtok_r(NULL, ",", &rest)) {
        printf("<%s>", token);
    }
    memmove(buffer + 1, strncpy(buffer, "abc", 8), 4);
    printf("%s %d %zu %s\n", buffer, memcmp(buffer, "aabd", 4) < 0, strspn(buffer, "ab"), strstr(buffer, "bc"));
    for (int character = -1; character < 256; ++character) {
        printf("%x", !!isalpha(character) + 2 * !!isdigit(character) + 4 * !!isspace(character) +
                         8 * !!ispunct(character) + 16 * (toupper(character) != character));
    }
}

static void numbers(void) {
    char* end = NULL;
    int exponent = 0;
    volatile double half = 0.5;
    volatile __int128 wide = (__int128)1 << 100;
    errno = 0;
    const long large = strtol("99999999999999999999z", &end, 10);
    printf("\n%ld %d %s %g %d\n", large, errno == ERANGE, end, strtod("0x1p-2", NULL), atoi(" -42"));
    printf("%.12f %.12f %.6f %g %ld", sin(half) + cos(half), pow(half, -2.5), logf((float)half),
           frexp(half * 24, &exponent), lround(half));
    printf(" %d %d %d %ld %g\n", exponent, div(-7, 2).quot, div(-7, 2).rem, (long)(wide / (wide / 3)), (double)wide);
    fesetround(FE_UPWARD);
    printf("%d\n", fegetround() == FE_UPWARD && (half / 5) * 10 > 1);
    fesetround(FE_TONEAREST);
    srandom(3);
    printf("%ld\n", random());
}

static void callbacks(void) {
    int* values = calloc(500, sizeof *values);
    for (int index = 0; index < 1000; ++index) {
        int* grown = realloc(values, (index + 1) * sizeof *values);
        values = grown;
        values[index] = index * 7919 % 1000;
    }
    qsort(values, 1000, sizeof *values, compare);
    const int wanted = 617;
    printf("%d %d %td\n", values[0], values[999],
           (int*)bsearch(&wanted, values, 1000, sizeof *values, compare) - values);
    const int code = setjmp(escape);
    if (code == 0) {
        qsort(values, 1000, sizeof *values, compare_and_leave);
    }
    qsort(values, 3, sizeof *values, compare);
    printf("%d %d %d\n", code, counter += 2, constructed);
    free(values);
}

static void options(void) {
    static int flag;
    static const struct option table[] = {{"size", required_argument, NULL, 's'}, {"flag", no_argument, &flag, 9}, {0}};
    char* words[] = {"name", "-ab", "1", "operand", "--si=3", "--flag", "-z", "--", "-a", NULL};
    opterr = 0;
    for (int letter = 0; (letter = getopt_long(9, words, "ab:", table, NULL)) != -1;) {
        printf("%d:%s ", letter, letter == 'b' || letter == 's' ? optarg : "");
    }
    printf("%d %d %s\n", flag, optind, words[optind]);
}

int main(void) {
    char line[64];
    const time_t moment = 1700000000;
    atexit(at_exit);
    strings();
    numbers();
    callbacks();
    options();
    setenv("TZ", "EST5EDT", 1);
    struct tm calendar = *localtime(&moment);
    strftime(line, sizeof line, "%F %T %Z %%", &calendar);
    calendar.tm_mday += 200;
    const time_t later = mktime(&calendar);
    printf("%s %s %ld %d %s", getenv("TZ"), line, later, calendar.tm_isdst, asctime(gmtime(&moment)));
    return 0;
}
