// Where macOS is known to differ from Linux.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int count, char** arguments, char** environment, char** apple) {
    char buffer[4];
    printf("%p %05s %f %zu\n", NULL, "ab", -__builtin_nan(""), sizeof(long double));
    printf("%d %d %d %d\n", EAGAIN, O_CREAT, SIGUSR1, getpagesize());
    printf("%zu %zu\n", sizeof(struct stat), offsetof(struct stat, st_size));
    printf("%d %zu %s\n", rand(), strlcpy(buffer, "long", sizeof buffer), buffer);
    errno = 0;
    printf("%ld ", strtol("none", NULL, 10));
    printf("%d %s\n", errno, strerror(ERANGE));
    for (int letter = 0; (letter = getopt(count, arguments, "a")) != -1;) {
        putchar(letter);
    }
    printf(" %d %d %.16s\n", optind, environment[0] != NULL, apple[0]);
    return 0;
}
