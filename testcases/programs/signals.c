// Prints the same on any Linux.
#define _GNU_SOURCE
#include "show.h"

#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

typedef void Handler(int, siginfo_t*, void*);

static volatile sig_atomic_t count;
static volatile long values;
static siginfo_t last;
static sigjmp_buf escape;
static int ends[2];
static char other_stack[1 << 16];

static void handle(int number, Handler* handler, int flags) {
    const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaction(number, &action, NULL);
}

static sigset_t only(int number) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return set;
}

static void tick_every(long microseconds) {
    const struct itimerval setting = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_REAL, &setting, NULL);
}

static void note(int number, siginfo_t* info, void* context) {
    ++count;
    last = *info;
    values = values % 1000 * 10 + info->si_value.sival_int;
}

static void feed(int number, siginfo_t* info, void* context) {
    if (++count == 3) {
        write(ends[1], "x", 1);
    }
}

static void leave(int number, siginfo_t* info, void* context) {
    last = *info;
    stack_t now;
    sigaltstack(NULL, &now);
    siglongjmp(escape, 1 + now.ss_flags);
}

static void unprotect(int number, siginfo_t* info, void* context) {
    note(number, info, context);
    mprotect((char*)info->si_addr - (long)info->si_addr % 4096, 4096, PROT_READ | PROT_WRITE);
}

static void masks(void) {
    handle(SIGUSR1, note, 0);
    sigset_t set = only(SIGUSR1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    raise(SIGUSR1);
    sigset_t pending;
    sigpending(&pending);
    SHOW(sigismember(&pending, SIGUSR1) + count);
    sigset_t none = only(SIGWINCH);
    SHOW(sigsuspend(&none));
    SHOW(count);
    SHOW(last.si_code);
    kill(getpid(), SIGUSR1);
    SHOW(ppoll(NULL, 0, NULL, &none));
    SHOW(last.si_code);
    kill(getpid(), SIGUSR1);
    SHOW(sigwaitinfo(&set, NULL));
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000000}));

    handle(SIGRTMIN + 1, note, 0);
    set = only(SIGRTMIN + 1);
    sigprocmask(SIG_BLOCK, &set, NULL);
    values = 0;
    for (int value = 1; value <= 3; ++value) {
        sigqueue(getpid(), SIGRTMIN + 1, (union sigval){value});
    }
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    SHOW(values);

    set = only(SIGUSR2);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR2);
    struct signalfd_siginfo read_info;
    SHOW(read(signalfd(-1, &set, 0), &read_info, sizeof read_info));
    SHOW(read_info.ssi_signo);

    handle(SIGHUP, note, SA_RESETHAND);
    raise(SIGHUP);
    SHOW(signal(SIGHUP, SIG_IGN) == SIG_DFL);
}

static void* wait_for_alarm(void* unused) {
    const sigset_t set = only(SIGALRM);
    return (void*)(long)sigwaitinfo(&set, unused);
}

static void timers(void) {
    char byte = 0;
    pipe(ends);
    handle(SIGALRM, note, 0);
    tick_every(2000);
    SHOW(read(ends[0], &byte, 1));
    struct timespec left;
    SHOW(nanosleep(&(struct timespec){100, 0}, &left));
    SHOW(left.tv_sec > 50);
    double sum = 0;
    long rounds = 0;
    for (count = 0; count < 5; ++rounds) {
        sum += 0.5;
    }
    SHOW(sum * 2 == (double)rounds);
    tick_every(0);
    count = 0;
    handle(SIGALRM, feed, SA_RESTART);
    tick_every(2000);
    SHOW(read(ends[0], &byte, 1));
    SHOW(pause());

    const sigset_t set = only(SIGALRM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    pthread_t waiter;
    pthread_create(&waiter, NULL, wait_for_alarm, NULL);
    void* received = NULL;
    pthread_join(waiter, &received);
    SHOW(received);
    tick_every(0);

    timer_t timer;
    count = 0;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN + 1, .sigev_value = {4}}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL);
    while (count == 0) {
    }
    SHOW(last.si_code * 10 + last.si_value.sival_int);
    SHOW(timer_delete(timer));

    handle(SIGPIPE, note, 0);
    close(ends[0]);
    SHOW(write(ends[1], "x", 1));
    SHOW(last.si_signo);
}

static int descend(int depth) {
    volatile char frame[500] = {1};
    return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void faults(void) {
    volatile char* page = mmap(NULL, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, unprotect, 0);
    page[4100] = 3;
    SHOW((char*)last.si_addr - page + page[4100]);
    SHOW(last.si_code);

    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    handle(SIGSEGV, leave, SA_ONSTACK);
    handle(SIGBUS, leave, 0);
    if (sigsetjmp(escape, 1) == 0) {
        *(volatile int*)(page - (long)page + 24) = 1;
    }
    SHOW(last.si_addr);
    SHOW(last.si_code);
    const int overflowed = sigsetjmp(escape, 1);
    SHOW(overflowed == 0 ? descend(0) : overflowed);

    const int file = memfd_create("short", 0);
    volatile char* mapped = mmap(NULL, 4096, PROT_READ, MAP_SHARED, file, 0);
    write(file, "", 0);
    if (sigsetjmp(escape, 1) == 0) {
        count = (unsigned char)mapped[1];
    }
    SHOW(last.si_signo * 100 + last.si_code * 10 + ((char*)last.si_addr - mapped));
    write(file, "ab", 2);
    SHOW(mapped[1]);
}

static ucontext_t contexts[2];
static volatile int running;

static void switch_context(int number, siginfo_t* info, void* context) {
    ++count;
    running = !running;
    swapcontext(&contexts[!running], &contexts[running]);
}

static void second_context(void) {
    for (;;) {
        raise(SIGURG);
    }
}

static void switch_in_handlers(void) {
    static char stack[1 << 17];
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&contexts[1], second_context, 0);
    handle(SIGURG, switch_context, 0);
    for (count = 0; count < 10;) {
        raise(SIGURG);
    }
    SHOW(count);
}

int main(void) {
    masks();
    timers();
    faults();
    switch_in_handlers();
}
