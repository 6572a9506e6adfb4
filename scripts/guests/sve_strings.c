// Calls memcpy, memmove and memset at many sizes and alignments, up against pages that cannot be accessed.
// Given an argument, it also fails unless the C library has chosen a memcpy that uses SVE.
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>

enum { room = 8192, page = 4096 };

static unsigned char* between_guards(void) {
    unsigned char* start = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(start + page, room, PROT_READ | PROT_WRITE);
    return start + page;
}

static int starts_with_sve(const unsigned* code) {
    int found = 0;
    for (int index = 0; index < 12; ++index) {
        found |= (code[index] >> 25 & 15) == 2;
    }
    return found;
}

static unsigned char pattern(size_t index) {
    return (unsigned char)(index * 7 + index / 251);
}

static void fill(volatile unsigned char* bytes, size_t start, size_t size) {
    for (size_t index = start; index < start + size; ++index) {
        bytes[index] = pattern(index);
    }
}

static int differs(const volatile unsigned char* bytes, size_t first, size_t size) {
    int wrong = 0;
    for (size_t index = 0; index < size; ++index) {
        wrong |= bytes[index] != pattern(first + index);
    }
    return wrong;
}

int main(int count, char** words) {
    (void)words;
    unsigned char* source = between_guards();
    unsigned char* target = between_guards();
    int wrong = count > 1 && !starts_with_sve((const unsigned*)memcpy);
    fill(source, 0, room);
    for (size_t size = 0; size < room - 64; size += size < 600 ? 1 : 257) {
        const size_t gap = 1 + size * 5 % 61;
        const size_t last = room - size;
        target[last - 1] = 0xa5;
        wrong |= differs(memcpy(target + last, source, size), 0, size) | (target[last - 1] != 0xa5);
        target[gap + size] = 0xa5;
        wrong |= differs(memcpy(target + gap, source + last, size), last, size) | (target[gap + size] != 0xa5);

        fill(target, 0, gap + size);
        wrong |= differs(memmove(target, target + gap, size), gap, size) | differs(target + size, size, gap);
        fill(target, last - gap, gap + size);
        wrong |= differs(memmove(target + last, target + last - gap, size), last - gap, size);

        memset(target + last, (int)size, size);
        for (size_t index = last; index < room; ++index) {
            wrong |= target[index] != (unsigned char)size;
        }
        wrong |= differs(target + last - gap, last - gap, gap);
    }
    return wrong;
}
