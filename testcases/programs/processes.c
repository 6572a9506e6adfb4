// Prints the same on any Linux.
#define _GNU_SOURCE
#include "show.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int status_of(pid_t child) {
    int status = -2;
    waitpid(child, &status, 0);
    return status & ~0x80;
}

static int spawn(char* const* words) {
    pid_t child = 0;
    const int error = posix_spawn(&child, words[0], NULL, NULL, words, (char*[]){"WORD=given", NULL});
    return error != 0 ? -error : status_of(child);
}

static void write_program(const char* name, const char* first, const char* second) {
    const int file = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0700);
    dprintf(file, "%s%s", first, second);
    close(file);
}

static int act_as_child(int count, char** words) {
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    const char* word = getenv("WORD");
    printf("%d %s %s %s\n", count, words[1], words[count - 1], word != NULL ? word : "");
    printf("%d %d %d %d %d\n", signal(SIGHUP, SIG_DFL) == SIG_IGN, signal(SIGUSR1, SIG_DFL) == SIG_DFL,
           sigismember(&blocked, SIGUSR2), fcntl(50, F_GETFD), fcntl(51, F_GETFD));
    return 3;
}

static volatile sig_atomic_t ended;

static void note_end(int number, siginfo_t* info, void* context) {
    ended = info->si_status;
}

static void execute(char* self) {
    signal(SIGHUP, SIG_IGN);
    signal(SIGUSR1, _exit);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR2);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    dup2(1, 50);
    dup3(1, 51, O_CLOEXEC);
    SHOW(spawn((char*[]){self, "spawned", NULL}));
    SHOW(spawn((char*[]){"/proc/self/exe", "again", NULL}));
    SHOW(spawn((char*[]){"./absent", NULL}));
    SHOW(spawn((char*[]){"/", NULL}));
    write_program("script", "#! ./prog  an option \n", "");
    SHOW(spawn((char*[]){"./script", "last", NULL}));
    write_program("script", "no", " format\n");
    SHOW(spawn((char*[]){"./script", NULL}));
    SHOW(system("echo from the shell; exit 4"));
    char line[20] = "";
    FILE* pipe = popen("echo piped", "r");
    SHOW(fputs(fgets(line, sizeof line, pipe), stdout) >= 0);
    SHOW(pclose(pipe));

    pid_t child = fork();
    if (child == 0) {
        fexecve(open(self, O_RDONLY | O_CLOEXEC), (char*[]){self, "by descriptor", NULL}, environ);
    }
    SHOW(status_of(child));
    volatile int written = 0;
    child = vfork();
    if (child == 0) {
        written = 6;
        _exit(1);
    }
    SHOW(written + status_of(child));
}

struct Shared {
    atomic_long counter;
    long guarded;
    pthread_mutex_t mutex;
    sem_t go;
};

static void count_in(struct Shared* shared) {
    for (int round = 0; round < 1000000; ++round) {
        ++shared->counter;
    }
    for (int round = 0; round < 20000; ++round) {
        pthread_mutex_lock(&shared->mutex);
        ++shared->guarded;
        pthread_mutex_unlock(&shared->mutex);
    }
}

static void share_memory(void) {
    struct Shared* shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared->mutex, &kind);
    sem_init(&shared->go, 1, 0);
    const pid_t child = fork();
    if (child == 0) {
        count_in(shared);
        sem_wait(&shared->go);
        _exit(pthread_mutex_lock(&shared->mutex));
    }
    count_in(shared);
    sem_post(&shared->go);
    SHOW(status_of(child));
    SHOW(shared->counter);
    SHOW(shared->guarded);
    SHOW(pthread_mutex_lock(&shared->mutex));
}

static void* fork_in_thread(void* unused) {
    const pid_t child = fork();
    if (child == 0) {
        _exit(gettid() == getpid() ? 8 : 9);
    }
    SHOW(status_of(child));
    return unused;
}

int main(int count, char** words) {
    if (count > 1) {
        return act_as_child(count, words);
    }
    setbuf(stdout, NULL);
    for (int number = SIGKILL; number <= SIGTERM; number += SIGTERM - SIGKILL) {
        const pid_t child = fork();
        if (child == 0) {
            for (;;) {
            }
        }
        kill(child, SIGSTOP);
        siginfo_t info;
        SHOW(waitid(P_PID, child, &info, WSTOPPED) + info.si_code);
        kill(child, SIGCONT);
        kill(child, number);
        SHOW(status_of(child));
    }
    execute(words[0]);
    share_memory();
    pthread_t thread;
    pthread_create(&thread, NULL, fork_in_thread, NULL);
    pthread_join(thread, NULL);

    sigaction(SIGCHLD, &(struct sigaction){.sa_sigaction = note_end, .sa_flags = SA_SIGINFO | SA_NOCLDWAIT}, NULL);
    if (fork() == 0) {
        _exit(7);
    }
    while (ended == 0) {
    }
    SHOW(ended);
    SHOW(wait(NULL));
    execl("/bin/sh", "sh", "-c", "echo replaced", NULL);
}
