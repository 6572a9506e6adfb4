// Returns twice from sigsetjmp: from a nested call and from a signal handler, with and without the saved mask.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf back;

static void leave(int number) {
    siglongjmp(back, number);
}

__attribute__((noinline)) static int attempt(int saves_mask, int by_signal) {
    const int number = sigsetjmp(back, saves_mask);
    if (number == 0 && by_signal) {
        raise(SIGUSR1);
    } else if (number == 0) {
        leave(3);
    }
    return number;
}

int main(int argc, char** argv) {
    (void)argv;
    signal(SIGUSR1, leave);
    for (int round = 0; round < 3 * argc; ++round) {
        printf("%d %d %d\n", round, attempt(1, 1), attempt(round % 2, 0));
    }
}
