// Prints what the system calls on time, terminals, identity and signals answer, and what the CPU says of itself.
#define _GNU_SOURCE
#include "show.h"

#include <arm_acle.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

static void clocks(void) {
    struct timespec before;
    struct timespec after;
    SHOW(clock_gettime(CLOCK_MONOTONIC, &before));
    SHOW(usleep(2000));
    SHOW(clock_gettime(CLOCK_MONOTONIC, &after));
    SHOW((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 2000000);
    SHOW(time(NULL) > 1600000000);
    SHOW(clock_gettime(-99, &after));
}

static void terminal(void) {
    const int master = posix_openpt(O_RDWR | O_NOCTTY);
    SHOW(unlockpt(master));
    const int slave = open(ptsname(master), O_RDWR | O_NOCTTY);
    SHOW(isatty(slave) * 10 + isatty(STDOUT_FILENO));
    struct termios modes;
    SHOW(tcgetattr(slave, &modes));
    cfmakeraw(&modes);
    modes.c_cc[VMIN] = 3;
    SHOW(tcsetattr(slave, TCSANOW, &modes));
    SHOW(tcgetattr(slave, &modes) + modes.c_cc[VMIN] + (modes.c_lflag & ECHO));
    struct winsize size = {24, 132, 0, 0};
    SHOW(ioctl(master, TIOCSWINSZ, &size));
    SHOW(ioctl(slave, TIOCGWINSZ, &size) + size.ws_col);
}

static void identity(void) {
    struct utsname names;
    SHOW(uname(&names));
    printf("%s %s %s\n", names.sysname, names.machine, (const char*)getauxval(AT_PLATFORM));
    SHOW(getuid() + getgid());
    SHOW(gettid() == getpid());
    SHOW(getgroups(0, NULL));
    SHOW(sysconf(_SC_PAGESIZE));
    const struct rlimit small = {1 << 20, 1 << 20};
    SHOW(setrlimit(RLIMIT_AS, &small));
    pthread_attr_t attributes;
    char* stack = NULL;
    size_t size = 0;
    SHOW(pthread_getattr_np(pthread_self(), &attributes));
    pthread_attr_getstack(&attributes, (void**)&stack, &size);
    SHOW(stack < (char*)&size && (char*)&size < stack + size);
}

static void signals(void) {
    SHOW(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
    SHOW(raise(SIGUSR1));
    SHOW(raise(SIGWINCH));
    SHOW(signal(SIGKILL, SIG_IGN));
    SHOW(signal(SIGPIPE, SIG_IGN) != SIG_ERR);
    int ends[2];
    SHOW(pipe(ends) + close(ends[0]));
    SHOW(write(ends[1], "x", 1));
    const stack_t tiny = {.ss_sp = ends, .ss_size = 1};
    SHOW(sigaltstack(&tiny, NULL));
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    SHOW(sigprocmask(SIG_BLOCK, &set, NULL));
    SHOW(raise(SIGTERM));
}

__attribute__((target("+crc"))) static void processor(void) {
    unsigned long features = 0;
    unsigned long ticks = 0;
    __asm__ volatile("mrs %0, id_aa64isar0_el1; mrs %1, cntvct_el0; yield; sevl; wfe; isb"
                     : "=r"(features), "=r"(ticks));
    SHOW((features >> 16 & 15) == !!(getauxval(AT_HWCAP) & HWCAP_CRC32));
    SHOW(__crc32d(1, 0x1122334455667788) ^ __crc32cb(2, 3));
}

int main(int argc, char** argv) {
    printf("%d [%s] [%s] %s\n", argc, argv[1], argv[2], getenv("PATH"));
    clocks();
    terminal();
    identity();
    signals();
    processor();
    return 0;
}
