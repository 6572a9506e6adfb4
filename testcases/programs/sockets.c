// Prints the same on any Linux. Uses loopback only.
#define _GNU_SOURCE
#include "show.h"

#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

static char large[8 << 20];

static int bound(int type, struct sockaddr_in* address) {
    const int made = socket(AF_INET, type, 0);
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof *address;
    SHOW(bind(made, (struct sockaddr*)address, size));
    SHOW(getsockname(made, (struct sockaddr*)address, &size) + size);
    return made;
}

static void* serve(void* listener) {
    static char received[sizeof large];
    const int peer = accept4((int)(long)listener, NULL, NULL, SOCK_CLOEXEC);
    const long size = recv(peer, received, sizeof received, MSG_WAITALL);
    write(peer, &size, sizeof size);
    return (void*)(long)received[sizeof large - 1];
}

static void* signal_event(void* event) {
    usleep(2000);
    eventfd_write((int)(long)event, 5);
    return NULL;
}

static void streams(void) {
    struct sockaddr_in address;
    const long listener = bound(SOCK_STREAM, &address);
    const int client = socket(AF_INET, SOCK_STREAM, 0);
    listen((int)listener, 1);
    pthread_t server;
    pthread_create(&server, NULL, serve, (void*)listener);
    SHOW(connect(client, (struct sockaddr*)&address, sizeof address));
    long size = 0;
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 3000}, sizeof(struct timeval));
    SHOW(read(client, &size, sizeof size));
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 0}, sizeof(struct timeval));
    large[sizeof large - 1] = 9;
    SHOW(send(client, large, sizeof large, 0));
    SHOW(read(client, &size, sizeof size) + size);
    void* last = NULL;
    pthread_join(server, &last);
    SHOW(last);

    bound(SOCK_STREAM, &address);
    SHOW(connect(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr*)&address, sizeof address));
}

static void messages(void) {
    struct sockaddr_in address;
    const int own = bound(SOCK_DGRAM, &address);
    SHOW(sendto(own, "hello", 5, 0, (struct sockaddr*)&address, sizeof address));
    struct sockaddr_in from;
    socklen_t size = sizeof from;
    char word[4] = "";
    SHOW(recvfrom(own, word, 3, MSG_TRUNC, (struct sockaddr*)&from, &size));
    SHOW(puts(word) > 0 && from.sin_port == address.sin_port);
    SHOW(recv(own, word, 3, MSG_DONTWAIT));

    int pair[2];
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair);
    struct {
        size_t size;
        int level;
        int type;
        int descriptor;
    } control = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, own};
    struct msghdr message = {.msg_iov = &(struct iovec){word, 2},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    SHOW(sendmsg(pair[0], &message, 0));
    message.msg_iov->iov_len = 1;
    SHOW(recvmsg(pair[1], &message, 0));
    int type = 0;
    size = sizeof type;
    SHOW(getsockopt(control.descriptor, SOL_SOCKET, SO_TYPE, &type, &size) + type + message.msg_flags);
    struct mmsghdr several[2] = {{{.msg_iov = message.msg_iov, .msg_iovlen = 1}},
                                 {{.msg_iov = message.msg_iov, .msg_iovlen = 1}}};
    SHOW(sendmmsg(pair[0], several, 2, 0));
    SHOW(recvmmsg(pair[1], several, 2, MSG_WAITFORONE, NULL) + several[1].msg_len);
}

static void waits(void) {
    const long event = eventfd(0, 0);
    const int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    const int all = epoll_create1(0);
    epoll_ctl(all, EPOLL_CTL_ADD, (int)event, &(struct epoll_event){EPOLLIN, {.u64 = 0x1122334455667788}});
    epoll_ctl(all, EPOLL_CTL_ADD, timer, &(struct epoll_event){EPOLLIN, {.u64 = 1}});
    struct epoll_event found[2];
    SHOW(epoll_wait(all, found, 2, 2));
    fd_set set;
    FD_ZERO(&set);
    FD_SET(event, &set);
    SHOW(select(timer, &set, NULL, NULL, &(struct timeval){0, 1000}) + FD_ISSET(event, &set));

    pthread_t thread;
    pthread_create(&thread, NULL, signal_event, (void*)event);
    FD_SET(event, &set);
    SHOW(select(timer, &set, NULL, NULL, NULL) + FD_ISSET(event, &set));
    timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, NULL);
    struct pollfd requests[] = {{-1, POLLIN}, {timer, POLLIN}};
    SHOW(poll(requests, 2, -1) + requests[1].revents);
    SHOW(epoll_wait(all, found, 2, -1));
    SHOW(found[0].data.u64 + found[1].data.u64);
}

int main(void) {
    streams();
    messages();
    waits();
}
