// Prints what the system calls on files and folders answer. Nothing printed depends on the machine.
#define _GNU_SOURCE
#include "show.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

static void contents(void) {
    const int file = open("data", O_RDWR | O_CREAT | O_EXCL | O_APPEND, 0640);
    SHOW(file);
    char first[4] = "abc";
    char second[8] = "defgh";
    struct iovec spans[] = {{first, 3}, {second, 5}};
    SHOW(writev(file, spans, 2));
    SHOW(pread(file, second, 7, 2));
    puts(second);
    SHOW(lseek(file, 1, SEEK_SET));
    SHOW(readv(file, spans, 2));
    SHOW(ftruncate(file, 5000));
    SHOW(fsync(file));
    SHOW(fcntl(file, F_GETFL) & (O_ACCMODE | O_APPEND | O_NOFOLLOW | O_DIRECTORY));
    struct flock lock = {.l_type = F_WRLCK, .l_len = 10};
    SHOW(fcntl(file, F_SETLK, &lock));
    SHOW(fcntl(file, F_GETLK, &lock) + lock.l_type);
    const int copy = open("copy", O_WRONLY | O_CREAT, 0600);
    off_t position = 2;
    SHOW(sendfile(copy, file, &position, 4));
    SHOW(position);
    SHOW(dup3(copy, 40, O_CLOEXEC));
    SHOW(close_range(3, ~0U, 0));
    SHOW(close(40));
}

static void names(void) {
    const struct timespec times[] = {{1000, 1}, {2000, 2}};
    SHOW(utimensat(AT_FDCWD, "data", times, 0));
    SHOW(link("data", "hard"));
    SHOW(symlink("data", "soft"));
    struct stat status;
    SHOW(stat("soft", &status));
    printf("%o %ld %ld %ld.%ld %ld.%ld %d\n", status.st_mode, (long)status.st_nlink, status.st_size,
           status.st_atim.tv_sec, status.st_atim.tv_nsec, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
           status.st_uid == getuid());
    SHOW(status.st_blksize);
    SHOW(lstat("soft", &status) + S_ISLNK(status.st_mode));
    struct statx extended;
    SHOW(statx(AT_FDCWD, "data", 0, STATX_SIZE, &extended) + (long)extended.stx_size);
    struct statvfs file_system;
    SHOW(statvfs(".", &file_system) + (long)file_system.f_namemax);
    // These flags have other values on x86-64.
    SHOW(open("soft", O_RDONLY | O_NOFOLLOW));
    SHOW(open("data", O_RDONLY | O_DIRECTORY));
    SHOW(fcntl(open(".", O_RDONLY | O_DIRECTORY), F_GETFL) & (O_DIRECTORY | O_DIRECT));
    char target[PATH_MAX] = "";
    SHOW(readlink("soft", target, 3));
    SHOW(readlink("/proc/self/exe", target, sizeof target) > 0);
    puts(basename(target));
    SHOW(rename("copy", "moved"));
    SHOW(chmod("moved", 0));
    SHOW(access("absent", F_OK));
    struct dirent** entries = NULL;
    const int count = scandir(".", &entries, NULL, alphasort);
    for (int index = 2; index < count; ++index) {
        printf("%s %d\n", entries[index]->d_name, unlink(entries[index]->d_name));
    }
}

static void waiting(void) {
    int ends[2];
    SHOW(pipe2(ends, O_NONBLOCK));
    struct pollfd wanted = {ends[0], POLLIN, 0};
    SHOW(poll(&wanted, 1, 1));
    SHOW(read(ends[0], &wanted.revents, 1));
    SHOW(write(ends[1], "x", 1));
    fd_set set;
    FD_ZERO(&set);
    FD_SET(ends[0], &set);
    SHOW(select(ends[0] + 1, &set, NULL, NULL, NULL));
}

int main(void) {
    umask(022);
    SHOW(mkdir("folder", 0700));
    SHOW(chdir("folder"));
    contents();
    names();
    waiting();
    SHOW(chdir(".."));
    SHOW(rmdir("folder"));
    return 0;
}
