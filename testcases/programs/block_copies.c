// Copies and fills with MOPS: each short size, with each overlap, at the end of a page, and with a fault on either
// side.
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>

static const long page = 4096;
static char* pages;

static void move(char* to, const char* from, long size) {
    __asm__ volatile(".arch_extension mops\ncpyp [%0]!, [%1]!, %2!\ncpym [%0]!, [%1]!, %2!\ncpye [%0]!, [%1]!, %2!"
                     : "+r"(to), "+r"(from), "+r"(size)
                     :
                     : "memory", "cc");
}

static long copy(char* to, const char* from, long size) {
    __asm__ volatile(".arch_extension mops\ncpyfp [%0]!, [%1]!, %2!\ncpyfm [%0]!, [%1]!, %2!\ncpyfe [%0]!, [%1]!, %2!"
                     : "+r"(to), "+r"(from), "+r"(size)
                     :
                     : "memory", "cc");
    return (to - pages) * (from - pages) + size;
}

static long fill(char* to, long value, long size) {
    __asm__ volatile(".arch_extension mops\nsetp [%0]!, %1!, %2\nsetm [%0]!, %1!, %2\nsete [%0]!, %1!, %2"
                     : "+r"(to), "+r"(size)
                     : "r"(value)
                     : "memory", "cc");
    return to - pages + size;
}

static unsigned long hash_near(const char* place) {
    unsigned long hash = 0;
    for (long offset = -80; offset < 160; ++offset) {
        hash = hash * 31 + (unsigned char)place[offset];
    }
    return hash;
}

static void open_page(int signal, siginfo_t* info, void* context) {
    (void)context;
    printf("signal %d on page %ld\n", signal, ((char*)info->si_addr - pages) / page);
    mprotect(pages + page, page, PROT_READ | PROT_WRITE);
}

int main(void) {
    pages = mmap(0, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long size = 0; size <= 70; ++size) {
        unsigned long hash = 0;
        for (long distance = -70; distance <= 70; ++distance) {
            char* place = pages + (distance % 3 == 0 ? page - 66 : 500);
            for (long offset = -80; offset < 160; ++offset) {
                place[offset] = (char)(offset * 7 + distance);
            }
            move(place + distance, place, size);
            hash = hash * 33 + hash_near(place) + copy(pages + 2 * page + distance, place, size);
            hash = hash * 33 + hash_near(pages + 2 * page) + fill(place + distance, 0x100 + size, size);
            hash = hash * 33 + hash_near(place);
        }
        printf("%ld: %lx\n", size, hash);
    }
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = open_page, .sa_flags = SA_SIGINFO}, 0);
    for (int side = 0; side < 3; ++side) {
        char* closed = pages + page + 200;
        mprotect(pages + page, page, PROT_NONE);
        const long end = side == 2 ? fill(closed, 5, 20) : copy(side ? closed : pages, side ? pages + 500 : closed, 20);
        printf("%ld %lx\n", end, hash_near(closed));
    }
}
