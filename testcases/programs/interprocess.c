// System V's and POSIX's ways to talk between processes, and some rarer calls on memory, pipes and sockets.
#define _GNU_SOURCE
#include "show.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <mqueue.h>
#include <net/if.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static int semaphores;
static int queue;
static mqd_t named_queue;
static sem_t noticed;

struct Message {
    long type;
    char text[8];
};

static void shared_memory(void) {
    const int id = shmget(IPC_PRIVATE, 10000, 0600);
    char* first = shmat(id, NULL, 0);
    const char* second = shmat(id, NULL, SHM_RDONLY);
    SHOW(shmat(id, first, 0) == MAP_FAILED ? -1 : 0);
    struct shmid_ds status;
    SHOW(shmctl(id, IPC_STAT, &status));
    SHOW(shmctl(id, IPC_RMID, NULL));
    SHOW(status.shm_segsz + status.shm_nattch);
    if (fork() == 0) {
        first[9999] = 7;
        _exit(0);
    }
    wait(NULL);
    SHOW(second[9999]);
    SHOW(shmdt(first + 4096));
    SHOW(shmdt(first));
    SHOW(shmdt(second));
    SHOW(shmctl(id, IPC_STAT, &status));
}

// The first thread waits for each of these in turn.
static void* serve(void* unused) {
    usleep(10000);
    semop(semaphores, &(struct sembuf){1, 1, 0}, 1);
    usleep(10000);
    msgsnd(queue, &(struct Message){5, "five"}, 5, 0);
    usleep(10000);
    mq_send(named_queue, "late", 5, 3);
    return unused;
}

static void notice(union sigval value) {
    sem_post(value.sival_ptr);
}

static void waits(void) {
    char name[32];
    snprintf(name, sizeof name, "/abide-test-%d", getpid());
    semaphores = semget(IPC_PRIVATE, 3, 0600);
    queue = msgget(IPC_PRIVATE, 0600);
    named_queue = mq_open(name, O_CREAT | O_RDWR, 0600, &(struct mq_attr){.mq_maxmsg = 2, .mq_msgsize = 8});
    SHOW(mq_unlink(name));
    unsigned short values[3] = {4, 0, 6};
    SHOW(semctl(semaphores, 0, SETALL, values));
    struct semid_ds status;
    SHOW(semctl(semaphores, 0, IPC_STAT, &status));
    SHOW(status.sem_nsems == 3 && status.sem_otime == 0 && status.sem_ctime != 0);
    SHOW(semop(semaphores, &(struct sembuf){1, -1, IPC_NOWAIT}, 1));
    SHOW(semtimedop(semaphores, &(struct sembuf){1, -1, 0}, 1, &(struct timespec){0, 1000000}));

    pthread_t server;
    pthread_create(&server, NULL, serve, NULL);
    SHOW(semop(semaphores, &(struct sembuf){1, -1, 0}, 1));
    struct Message message;
    SHOW(msgrcv(queue, &message, sizeof message.text, 0, 0));
    SHOW(message.type);
    unsigned priority = 0;
    SHOW(mq_receive(named_queue, message.text, 8, &priority));
    SHOW(priority);
    pthread_join(server, NULL);

    SHOW(mq_timedreceive(named_queue, message.text, 8, NULL, &(struct timespec){1, 0}));
    sem_init(&noticed, 0, 0);
    SHOW(mq_notify(named_queue, &(struct sigevent){.sigev_notify = SIGEV_THREAD,
                                                   .sigev_notify_function = notice,
                                                   .sigev_value.sival_ptr = &noticed}));
    SHOW(mq_send(named_queue, "x", 1, 0));
    SHOW(sem_wait(&noticed));
    SHOW(semctl(semaphores, 2, GETVAL));
    SHOW(semctl(semaphores, 0, IPC_RMID));
    SHOW(msgctl(queue, IPC_RMID, NULL));
}

static void remapping(void) {
    const size_t page = (size_t)getpagesize();
    char* shared = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const char* view = mremap(shared, 0, page, MREMAP_MAYMOVE);
    shared[1] = 9;
    SHOW(view[1]);
    char* own = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    own[0] = 5;
    const char* moved = mremap(own, page, page, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    SHOW(10 * moved[0] + own[0]);
    SHOW(mremap(own, 0, page, MREMAP_MAYMOVE) == MAP_FAILED ? -1 : 0);
    mprotect(own + page, page, PROT_NONE);
    SHOW(mremap(own, 3 * page, page, 0) == own);
    SHOW(mprotect(own + 2 * page, page, PROT_NONE));

    char* vast = mmap(NULL, 1UL << 40, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    char* last = vast + (1UL << 40) - page;
    SHOW(mprotect(last, page, PROT_READ | PROT_WRITE));
    SHOW(++*(volatile char*)last);
    SHOW(process_vm_readv(getpid(), &(struct iovec){own, 1}, 1, &(struct iovec){last, 1}, 1, 0));
    SHOW(own[0]);
}

static void descriptors(void) {
    int ends[2];
    char text[8] = "";
    SHOW(pipe(ends));
    SHOW(vmsplice(ends[1], &(struct iovec){"abc", 3}, 1, 0));
    SHOW(vmsplice(ends[0], &(struct iovec){text, sizeof text}, 1, 0));
    SHOW(strcmp(text, "abc"));

    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGIO);
    sigprocmask(SIG_BLOCK, &only, NULL);
    const int folder =
        (int)syscall(SYS_openat2, AT_FDCWD, ".", &(struct open_how){.flags = O_DIRECTORY}, sizeof(struct open_how));
    SHOW(syscall(SYS_openat2, folder, "..", &(struct open_how){.resolve = RESOLVE_BENEATH}, sizeof(struct open_how)));
    SHOW(fcntl(folder, F_NOTIFY, DN_CREATE));
    close(creat("made", 0600));
    unlink("made");
    SHOW(sigtimedwait(&only, NULL, &(struct timespec){5, 0}));

    SHOW(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    struct sock_filter keep_two = BPF_STMT(BPF_RET | BPF_K, 2);
    SHOW(setsockopt(ends[0], SOL_SOCKET, SO_ATTACH_FILTER, &(struct sock_fprog){1, &keep_two},
                    sizeof(struct sock_fprog)));
    SHOW(write(ends[1], "abcd", 4));
    SHOW(read(ends[0], text, sizeof text));

    struct ifreq interfaces[64];
    struct ifconf list = {sizeof interfaces, {(char*)interfaces}};
    const int any = socket(AF_INET, SOCK_DGRAM, 0);
    SHOW(ioctl(any, SIOCGIFCONF, &list));
    SHOW(list.ifc_len);
    SHOW(ioctl(any, SIOCGIFNETMASK, interfaces));

    unsigned attributes[12];
    SHOW(syscall(SYS_sched_getattr, 0, attributes, sizeof attributes, 0));
    SHOW(attributes[0]);
}

int main(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    descriptors();
    shared_memory();
    waits();
    remapping();
    return 0;
}
