// Prints the same on any Linux.
#define _GNU_SOURCE
#include "show.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef void* Work(void*);

static pthread_t start(Work* work, void* argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, argument);
    return thread;
}

static long finish(pthread_t thread) {
    void* result = NULL;
    pthread_join(thread, &result);
    return (long)result;
}

static struct timespec soon(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    time.tv_nsec += 2000000;
    time.tv_sec += time.tv_nsec / 1000000000;
    time.tv_nsec %= 1000000000;
    return time;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static _Thread_local long own = 7;
static long total;
static atomic_int turn;
static int ends[2];

static void* count(void* lock) {
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < 20000; ++round) {
        pthread_mutex_lock(lock);
        ++total;
        ++own;
        pthread_mutex_unlock(lock);
    }
    return (void*)own;
}

static void count_with(int protocol) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, protocol);
    pthread_mutex_t lock;
    pthread_mutex_init(&lock, &kind);
    pthread_barrier_init(&barrier, NULL, 3);
    const pthread_t threads[] = {start(count, &lock), start(count, &lock), start(count, &lock)};
    SHOW(finish(threads[0]) + finish(threads[1]) + finish(threads[2]));
    SHOW(total + own);
}

static void* spin(void* parity) {
    while (turn < 20) {
        const int seen = turn;
        if (seen < 20 && seen % 2 == (long)parity) {
            ++turn;
        }
    }
    return NULL;
}

static void unlock(void* lock) {
    SHOW(pthread_mutex_unlock(lock));
}

static void* wait_for_ever(void* unused) {
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, &mutex);
    turn = 0;
    while (turn == 0) {
        pthread_cond_wait(&changed, &mutex);
    }
    pthread_cleanup_pop(1);
    return unused;
}

static void* spin_for_ever(void* unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    for (turn = 1; turn != 0;) {
    }
    return unused;
}

static void* drain(void* path) {
    const int from = path != NULL ? open(path, O_RDONLY) : ends[0];
    char buffer[3000];
    long all = 0;
    for (long size = 1; size > 0; all += size) {
        size = read(from, buffer, sizeof buffer);
    }
    return (void*)all;
}

static void* die_holding(void* lock) {
    pthread_mutex_lock(lock);
    pthread_exit((void*)5);
}

static void* lock_file(void* path) {
    return (void*)(long)flock(open(path, O_RDONLY), LOCK_EX);
}

static void* outlive(void* first) {
    SHOW(finish((pthread_t)first));
    return NULL;
}

static void block_in_calls(void) {
    static char megabyte[1 << 20];
    pipe(ends);
    pthread_t reader = start(drain, NULL);
    SHOW(write(ends[1], megabyte, sizeof megabyte));
    close(ends[1]);
    SHOW(finish(reader));

    mkfifo("fifo", 0600);
    reader = start(drain, "fifo");
    const int fifo = open("fifo", O_WRONLY);
    SHOW(write(fifo, megabyte, 100000));
    close(fifo);
    SHOW(finish(reader));
    unlink("fifo");

    const int folder = open(".", O_RDONLY);
    flock(folder, LOCK_EX);
    const pthread_t locker = start(lock_file, ".");
    usleep(3000);
    SHOW(pthread_tryjoin_np(locker, NULL));
    close(folder);
    SHOW(finish(locker));
}

static void cancel(void) {
    pthread_t thread = start(wait_for_ever, NULL);
    while (turn != 0) {
    }
    char name[16];
    SHOW(pthread_setname_np(thread, "ab"));
    SHOW(pthread_getname_np(thread, name, sizeof name));
    puts(name);
    pthread_cancel(thread);
    SHOW(finish(thread) == (long)PTHREAD_CANCELED);

    thread = start(spin_for_ever, NULL);
    while (turn == 0) {
    }
    pthread_cancel(thread);
    SHOW(finish(thread) == (long)PTHREAD_CANCELED);

    pipe(ends);
    thread = start(drain, NULL);
    usleep(2000);
    SHOW(setuid(getuid()));
    pthread_cancel(thread);
    SHOW(finish(thread) == (long)PTHREAD_CANCELED);
}

int main(void) {
    count_with(PTHREAD_PRIO_NONE);
    count_with(PTHREAD_PRIO_INHERIT);
    const pthread_t spinner = start(spin, (void*)1);
    spin(NULL);
    SHOW(finish(spinner) + turn);
    block_in_calls();
    cancel();

    const struct timespec limit = soon();
    pthread_mutex_lock(&mutex);
    SHOW(pthread_cond_timedwait(&changed, &mutex, &limit));
    sem_t never;
    sem_init(&never, 0, 0);
    SHOW(sem_timedwait(&never, &limit));

    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    static pthread_mutex_t left_locked;
    pthread_mutex_init(&left_locked, &robust);
    SHOW(finish(start(die_holding, &left_locked)));
    SHOW(pthread_mutex_lock(&left_locked));

    start(outlive, (void*)pthread_self());
    pthread_exit((void*)9);
}
