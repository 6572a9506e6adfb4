// Prints what the system calls on memory answer, and runs code that it writes itself.
#define _GNU_SOURCE
#include "show.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static const size_t page = 4096;

static char* map(void* at, size_t pages, int protection, int flags, int file) {
    return mmap(at, pages * page, protection, flags | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
}

static void anonymous(void) {
    char* area = map(NULL, 8, PROT_READ | PROT_WRITE, MAP_PRIVATE, -1);
    memset(area, 7, 8 * page);
    SHOW(munmap(area + 2 * page, page));
    SHOW(mprotect(area, 4 * page, PROT_READ | PROT_WRITE));
    SHOW(munmap(area + 1, page));
    SHOW(map(area + 2 * page, 1, PROT_READ, MAP_PRIVATE | MAP_FIXED, -1) == area + 2 * page);
    SHOW(area[2 * page] + area[3 * page]);
    SHOW(madvise(area + 3 * page, page, MADV_DONTNEED) + area[3 * page]);
    char* grown = mremap(area, page, 5000 * page, MREMAP_MAYMOVE);
    grown[4999 * page] = 1;
    SHOW(grown[5] + grown[page]);
    SHOW(mremap(grown, 5000 * page, page, 0) == grown);
    SHOW(map(NULL, 0, PROT_READ, MAP_PRIVATE, -1));
    SHOW(map(NULL, (size_t)1 << 50, PROT_READ, MAP_PRIVATE, -1));
    char* heap = sbrk(100000);
    heap[99999] = 1;
    SHOW((char*)sbrk(-100000) - heap);
    // The top byte of a pointer is ignored.
    SHOW(*(volatile char*)((uintptr_t)grown | (uintptr_t)0x5a << 56));
}

static void from_file(void) {
    FILE* stream = tmpfile();
    const int file = fileno(stream);
    SHOW(write(file, "abcdef", 6));
    char* shared = map(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file);
    char* private = map(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE, file);
    private[0] = 'P';
    shared[1] = 'S';
    SHOW(msync(shared, page, MS_SYNC));
    char back[7] = "";
    SHOW(pread(file, back, 6, 0));
    printf("%s %s\n", back, private);
    SHOW(fclose(stream));
}

static int run_generated(uint32_t* code, uint32_t value, int toggles) {
    if (toggles) {
        mprotect(code, page, PROT_READ | PROT_WRITE);
    }
    code[0] = 0x52800000 | value << 5;             // mov w0, #value
    code[1] = value % 2 ? 0xd65f03c0 : 0xd503201f; // ret, or nop
    code[2] = 0xd65f03c0;
    if (toggles) {
        mprotect(code, page, PROT_READ | PROT_EXEC);
    }
    __builtin___clear_cache((char*)code, (char*)(code + 3));
    return ((int (*)(void))code)();
}

int main(void) {
    anonymous();
    from_file();
    uint32_t* code = (uint32_t*)map(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE, -1);
    for (uint32_t value = 1; value <= 8; ++value) {
        SHOW(run_generated(code, value, value > 4));
    }
    return 0;
}
