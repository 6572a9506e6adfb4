// What /proc and the CPU clocks say of the process and its threads.
#define _GNU_SOURCE
#include "show.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static char contents[1 << 18];
static volatile int other_id;
static volatile int must_stop;

static const char* read_whole(int folder, const char* path) {
    const int file = openat(folder, path, O_RDONLY);
    size_t size = 0;
    for (ssize_t count = 0; (count = read(file, contents + size, sizeof contents - size - 1)) > 0;) {
        size += (size_t)count;
    }
    contents[size] = '\0';
    close(file);
    return contents;
}

static long value_after(const char* text, const char* label, int base) {
    const char* found = text != NULL ? strstr(text, label) : NULL;
    return found != NULL ? strtol(found + strlen(label), NULL, base) : -2;
}

static unsigned long field_of(const char* line, int number) {
    line = strrchr(line, ')');
    for (int field = 2; field < number; ++field) {
        line = strchr(line, ' ') + 1;
    }
    return strtoul(line, NULL, 10);
}

static long milliseconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void* spin(void* unused) {
    pthread_setname_np(pthread_self(), "spinner");
    other_id = gettid();
    while (!must_stop) {
    }
    return unused;
}

static void threads(void) {
    pthread_t other;
    clockid_t others_clock;
    const long before = milliseconds_on(CLOCK_THREAD_CPUTIME_ID);
    pthread_create(&other, NULL, spin, NULL);
    pthread_getcpuclockid(other, &others_clock);
    while (other_id == 0 || milliseconds_on(others_clock) < 200) {
        usleep(20000);
    }
    SHOW(milliseconds_on(CLOCK_THREAD_CPUTIME_ID) - before < milliseconds_on(others_clock));

    DIR* tasks = opendir("/proc/self/task");
    int listed = 0;
    for (const struct dirent* entry = NULL; (entry = readdir(tasks)) != NULL;) {
        listed += atoi(entry->d_name) == other_id || atoi(entry->d_name) == getpid();
    }
    SHOW(listed);
    char name[64];
    snprintf(name, sizeof name, "%d", other_id);
    const int folder = openat(dirfd(tasks), name, O_RDONLY | O_DIRECTORY);
    SHOW(strcmp(read_whole(folder, "comm"), "spinner\n"));
    SHOW(value_after(read_whole(folder, "status"), "\nPid:", 10) == other_id);
    snprintf(name, sizeof name, "/proc/self/task/%d/stat", other_id);
    SHOW(atoi(read_whole(AT_FDCWD, name)) == other_id);
    SHOW(access(name, R_OK));
    SHOW(field_of(read_whole(AT_FDCWD, "/proc/self/stat"), 20));
    SHOW(value_after(read_whole(AT_FDCWD, "/proc/thread-self/status"), "Threads:", 10));
    must_stop = 1;
    pthread_join(other, NULL);
}

static void memory(char** arguments) {
    char* pages = mmap(NULL, 5 * 4096UL, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 3 * 4096UL, PROT_READ | PROT_WRITE);
    pages[4096] = 1;
    char start[32];
    snprintf(start, sizeof start, "\n%lx-", (unsigned long)pages + 4096);
    SHOW(value_after(strstr(read_whole(AT_FDCWD, "/proc/self/smaps"), start), "Size:", 10));
    SHOW(value_after(strstr(contents, start), "Private_Dirty:", 10));

    unlink("link");
    SHOW(symlink("/proc/self/maps", "link"));
    const int self = open("/proc/self", O_PATH);
    SHOW(strstr(read_whole(AT_FDCWD, "link"), start) != NULL);
    SHOW(strstr(read_whole(self, "maps"), start) != NULL);
    SHOW(strstr(read_whole(AT_FDCWD, "//proc/./self/fd/../maps"), start) != NULL);
    char target[4096] = "";
    SHOW(readlinkat(self, "exe", target, sizeof target) > 0 && strcmp(strrchr(target, '/'), "/prog") == 0);
    SHOW(field_of(read_whole(self, "stat"), 48) == (unsigned long)arguments[0]);
    SHOW(field_of(contents, 28) == (unsigned long)(arguments - 1));
    arguments[0][0] = '!';
    SHOW(read_whole(self, "cmdline")[0]);
}

static void ignore(int number) {
    (void)number;
}

int main(int count, char** arguments) {
    signal(SIGUSR1, ignore);
    SHOW(value_after(read_whole(AT_FDCWD, "/proc/self/status"), "SigCgt:", 16));
    threads();
    memory(arguments);
    return count - 1;
}
