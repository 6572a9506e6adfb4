// Passes pointers that lead nowhere, and lengths that run off the end. Exits with 0 if each call is refused.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int failures;

static void expect(int wanted, long result, int line) {
    if (result != -1 || errno != wanted) {
        printf("line %d: %ld, errno %d\n", line, result, errno);
        ++failures;
    }
}

#define REFUSED(error, ...) expect(error, syscall(__VA_ARGS__), __LINE__)

int main(void) {
    const long page = 4096;
    char* edge = (char*)mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;
    munmap(edge, page);
    memset(edge - page, 'a', page);
    const int zero = open("/dev/zero", O_RDWR);
    int ends[2];
    failures += pipe(ends);
    // Small numbers, the unmapped page, abide's own image and libraries as the host sees them, and the very top.
    const long wild[] = {8, (long)edge, 0x400000, 0x400000000000, 0x7ffffffff000, -4096};
    for (size_t index = 0; index < sizeof wild / sizeof wild[0]; ++index) {
        const long pointer = wild[index];
        const struct iovec span = {(void*)pointer, 16};
        REFUSED(EFAULT, SYS_read, zero, pointer, 16);
        REFUSED(EFAULT, SYS_write, ends[1], pointer, -1);
        REFUSED(EFAULT, SYS_readv, zero, pointer, 1);
        REFUSED(EFAULT, SYS_readv, zero, &span, 1);
        REFUSED(EFAULT, SYS_openat, AT_FDCWD, pointer, O_RDONLY);
        REFUSED(EFAULT, SYS_fstat, zero, pointer);
        REFUSED(EFAULT, SYS_getcwd, pointer, 100);
        REFUSED(EFAULT, SYS_clock_gettime, 0, pointer);
        REFUSED(EFAULT, SYS_uname, pointer);
        REFUSED(EFAULT, SYS_ioctl, ends[0], FIONREAD, pointer);
        REFUSED(EFAULT, SYS_rt_sigaction, 10, pointer, 0, 8);
        REFUSED(EFAULT, SYS_ppoll, pointer, 1, 0, 0);
        REFUSED(EFAULT, SYS_getrandom, pointer, 8, 0);
        REFUSED(ENOMEM, SYS_mprotect, pointer & -page, page, PROT_NONE);
        REFUSED(ENOMEM, SYS_madvise, pointer & -page, page, MADV_DONTNEED);
        REFUSED(EFAULT, SYS_mremap, pointer & -page, page, 2 * page, MREMAP_MAYMOVE);
        syscall(SYS_munmap, pointer & -page, page);
    }
    REFUSED(EFAULT, SYS_read, zero, main, 16);
    REFUSED(EFAULT, SYS_write, ends[1], edge - 8, -6L);
    REFUSED(EINVAL, SYS_mprotect, edge - page, page, 0x100);
    REFUSED(EFAULT, SYS_fstat, zero, edge - 8);
    REFUSED(EFAULT, SYS_openat, AT_FDCWD, edge - 8, O_RDONLY);
    REFUSED(ENAMETOOLONG, SYS_openat, AT_FDCWD, edge - page, O_RDONLY);
    REFUSED(EINVAL, SYS_readv, zero, edge - page, -1);
    REFUSED(ENOMEM, SYS_mmap, 0x400000000000, page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    REFUSED(EACCES, SYS_openat, AT_FDCWD, "/proc/self/../self/mem", O_RDWR);
    // As on Linux, a read may ask for more than fits.
    failures += read(zero, edge - 8, 1000) != 8;
    return failures;
}
