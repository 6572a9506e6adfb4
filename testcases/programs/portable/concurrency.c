// Threads and signal handlers. It must print the same on Linux and on macOS.
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static _Thread_local long own = 100;
static long total;
static int finished;
static atomic_int started;
static atomic_int destroyed;
static volatile sig_atomic_t caught;
static sigjmp_buf escape;

static void destroy(void* value) {
    destroyed += value != NULL;
}
static void make_key(void) {
    pthread_key_create(&key, destroy);
}

static void* work(void* number) {
    pthread_once(&once, make_key);
    pthread_setspecific(key, &own);
    for (++started; started < 4;) {
    }
    for (int round = 0; round < 20000; ++round) {
        pthread_mutex_lock(&mutex);
        total += (long)number;
        ++own;
        pthread_mutex_unlock(&mutex);
    }
    pthread_mutex_lock(&mutex);
    ++finished;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
    return (char*)number + own;
}

static void threads(void) {
    pthread_t workers[4];
    for (long number = 0; number < 4; ++number) {
        pthread_create(&workers[number], NULL, work, (void*)number);
    }
    pthread_mutex_lock(&mutex);
    while (finished < 4) {
        pthread_cond_wait(&changed, &mutex);
    }
    const struct timespec past = {1, 0};
    printf("%d\n", pthread_cond_timedwait(&changed, &mutex, &past) == ETIMEDOUT);
    pthread_mutex_unlock(&mutex);
    for (int number = 0; number < 4; ++number) {
        void* result = NULL;
        pthread_join(workers[number], &result);
        printf("%ld ", (long)result);
    }
    printf("%ld %ld %d\n", total, own, destroyed);
}

static void note(int number) {
    caught = number;
}
static void leave(int number) {
    siglongjmp(escape, number == SIGUSR2 ? 1 : 2);
}

static void signals(void) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    signal(SIGUSR1, note);
    sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGUSR1);
    printf("%d ", caught);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    printf("%d ", caught == SIGUSR1);

    signal(SIGUSR2, leave);
    for (volatile int round = 0; round < 2; ++round) {
        if (sigsetjmp(escape, 1) == 0) {
            raise(SIGUSR2);
            puts("not reached");
        }
    }
    signal(SIGALRM, note);
    alarm(1);
    while (caught != SIGALRM) {
    }
    puts("woken");
}

int main(void) {
    threads();
    signals();
    return 0;
}
