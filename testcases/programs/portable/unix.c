// Children, sockets, signals, locks and wide strings.
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>
#include <wchar.h>

#define PRINT(value) printf("%s = %ld\n", #value, (long)(value))

static int ends[2];
static int handlers_run;
static sigjmp_buf escape;
static char other_stack[1 << 17];
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;

static void count_fork(void) {
    ++handlers_run;
}

static void children(void) {
    int status = 0;
    pthread_atfork(count_fork, NULL, count_fork);
    pid_t child = fork();
    if (child == 0) {
        execlp("sh", "sh", "-c", handlers_run == 2 ? "exit 5" : "exit 6", (char*)NULL);
        _exit(9);
    }
    PRINT(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : -1);
    status = system("kill -USR1 $$");
    PRINT(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR1);
    char line[32] = "";
    FILE* output = popen("echo piped; exit 2", "r");
    fputs(fgets(line, sizeof line, output), stdout);
    status = pclose(output);
    PRINT(WEXITSTATUS(status));

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "spawned", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    PRINT(posix_spawnp(&child, "sh", &actions, NULL, (char*[]){"sh", "-c", "echo $WORD", NULL},
                       (char*[]){"WORD=spawned", NULL}));
    PRINT(wait(NULL) == child);
    fputs(fgets(line, sizeof line, fopen("spawned", "r")), stdout);
    PRINT(execv("absent", (char*[]){"absent", NULL}) == -1 && errno == ENOENT);
}

// The first thread waits for each of these in turn.
static void* serve(void* address) {
    const char* pieces[] = {"a li", "ne\n \n", "42 "};
    for (int index = 0; index < 3; ++index) {
        usleep(5000);
        write(ends[1], pieces[index], strlen(pieces[index]));
    }
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(client, address, sizeof(struct sockaddr_in)) != 0) {
        abort();
    }
    usleep(5000);
    send(client, "hello", 5, 0);
    pthread_rwlock_wrlock(&table_lock);
    pthread_rwlock_unlock(&table_lock);
    return NULL;
}

static void waits(void) {
    struct addrinfo* found = NULL;
    PRINT(getaddrinfo("127.0.0.1", "0", &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found));
    const int server = socket(found->ai_family, found->ai_socktype, found->ai_protocol);
    PRINT(bind(server, found->ai_addr, found->ai_addrlen) + listen(server, 1));
    freeaddrinfo(found);
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    PRINT(getsockname(server, (struct sockaddr*)&address, &size) + size);
    char text[32] = "";
    puts(inet_ntop(address.sin_family, &address.sin_addr, text, sizeof text));

    pthread_t thread;
    pipe(ends);
    FILE* input = fdopen(ends[0], "r");
    pthread_rwlock_rdlock(&table_lock);
    pthread_create(&thread, NULL, serve, &address);
    fputs(fgets(text, sizeof text, input), stdout);
    int number = 0;
    PRINT(fscanf(input, "%d", &number) == 1 ? number : -1);
    const int peer = accept(server, NULL, NULL);
    PRINT(poll(&(struct pollfd){peer, POLLIN, 0}, 1, -1));
    PRINT(recv(peer, text, 5, MSG_WAITALL));
    PRINT(recv(peer, text, 5, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    PRINT(pthread_rwlock_trywrlock(&table_lock) == EBUSY);
    pthread_rwlock_unlock(&table_lock);
    PRINT(pthread_join(thread, NULL));
}

static void passed_descriptor(void) {
    int pair[2];
    socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
    long control[4] = {0};
    char byte = 'x';
    struct iovec span = {&byte, 1};
    struct msghdr message = {
        .msg_iov = &span, .msg_iovlen = 1, .msg_control = control, .msg_controllen = CMSG_SPACE(sizeof(int))};
    *CMSG_FIRSTHDR(&message) =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    *(int*)CMSG_DATA(CMSG_FIRSTHDR(&message)) = 1;
    PRINT(sendmsg(pair[0], &message, 0));
    memset(control, 0, sizeof control);
    PRINT(recvmsg(pair[1], &message, 0));
    write(*(int*)CMSG_DATA(CMSG_FIRSTHDR(&message)), "passed\n", 7);
}

static void leave_fault(int number, siginfo_t* details, void* context) {
    const char* place = (char*)&context;
    PRINT(number == SIGSEGV && place > other_stack && place < other_stack + sizeof other_stack);
    siglongjmp(escape, (int)(long)details->si_addr);
}

static void signals(void) {
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL);
    struct sigaction action = {.sa_flags = SA_SIGINFO | SA_ONSTACK};
    action.sa_sigaction = leave_fault;
    sigaction(SIGSEGV, &action, NULL);
    volatile char* volatile wild = (volatile char*)24; // NOLINT(performance-no-int-to-ptr)
    const int address = sigsetjmp(escape, 1);
    if (address == 0) {
        *wild = 1;
    }
    PRINT(address);

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR2);
    sigaddset(&set, SIGALRM);
    sigprocmask(SIG_BLOCK, &set, NULL);
    pthread_kill(pthread_self(), SIGUSR2);
    int number = 0;
    PRINT(sigwait(&set, &number) == 0 && number == SIGUSR2);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {0, 2000}}, NULL);
    PRINT(sigwait(&set, &number) == 0 && number == SIGALRM);
}

static void wide_strings(void) {
    wchar_t words[16];
    wchar_t* rest = NULL;
    char bytes[16];
    PRINT(mbstowcs(words, " -12,ab,,c", 16));
    PRINT(wcsrchr(words, L',') - wcschr(words, L','));
    PRINT(wcstol(wcstok(words, L",", &rest), NULL, 10));
    PRINT(wcstombs(bytes, wcstok(NULL, L",", &rest), sizeof bytes));
    PRINT(strcmp(bytes, "ab") == 0);
    PRINT(wcscmp(wcstok(NULL, L",", &rest), L"d") < 0 && wcstok(NULL, L",", &rest) == NULL);
}

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    children();
    waits();
    passed_descriptor();
    signals();
    wide_strings();
    return 0;
}
