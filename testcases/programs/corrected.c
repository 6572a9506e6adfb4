// Prints what the instructions do that abide corrects in its engine, for comparing with QEMU. Needs Armv8.3 and FP16.
#include <inttypes.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static uint64_t draw(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return state ^ state >> 29;
}

#define EXTREME(mnemonic, width)                                                                                       \
    {                                                                                                                  \
        uint64_t memory = draw();                                                                                      \
        uint64_t old = draw();                                                                                         \
        __asm__ volatile(mnemonic " %" width "2, %" width "0, %1" : "+r"(old), "+Q"(memory) : "r"(draw()));            \
        printf("%s %" PRIx64 " %" PRIx64 "\n", mnemonic, old, memory);                                                 \
    }

static void signed_extremes(void) {
    EXTREME("ldsmaxb", "w")
    EXTREME("ldsminab", "w")
    EXTREME("ldsmaxlh", "w")
    EXTREME("ldsminh", "w")
    EXTREME("ldsmaxal", "w")
    EXTREME("ldsmin", "w")
    EXTREME("ldsmax", "x")
    EXTREME("ldumin", "w")
}

/// The upper halves hold signalling NaNs, which take no part.
static void complex_by_lane(void) {
    uint64_t sums = draw() & 0x3c003c003c003c00;
    uint64_t status = 0;
    __asm__ volatile("msr fpsr, xzr\n dup v0.2d, %2\n mov v1.16b, v0.16b\n mov v0.d[0], %0\n mov v1.d[0], %0\n"
                     "fcmla v0.4h, v1.4h, v1.h[1], #90\n fmov %0, d0\n mrs %1, fpsr"
                     : "+r"(sums), "=r"(status)
                     : "r"(0x7c017c017c017c01)
                     : "v0", "v1");
    printf("fcmla %" PRIx64 " %" PRIx64 "\n", sums, status);
}

static sigjmp_buf recovery;

static void recover(int number) {
    siglongjmp(recovery, number);
}

// NOLINTBEGIN(bugprone-macro-parentheses): asm takes only a bare string.
#define ORDERED(instruction, offset)                                                                                   \
    if (sigsetjmp(recovery, 1) == 0) {                                                                                 \
        uint64_t value = 0x1122334455667788;                                                                           \
        __asm__ volatile(instruction : "+r"(value) : "r"((char*)words + (offset)) : "memory");                         \
        printf("%s %" PRIx64 " %" PRIx64 "\n", instruction, value, words[1]);                                          \
    } else {                                                                                                           \
        printf("%s faults at %d\n", instruction, offset);                                                              \
    }
// NOLINTEND(bugprone-macro-parentheses)

static void ordered_accesses(int offset) {
    static _Alignas(16) uint64_t words[4] = {1, 2, 3, 4};
    ORDERED("ldar %0, [%1]", offset)
    ORDERED("stlr %w0, [%1]", offset)
    ORDERED("ldarh %w0, [%1]", offset)
    ORDERED("stlrb %w0, [%1]", offset)
}

int main(void) {
    for (int round = 0; round < 100; round++) {
        signed_extremes();

        complex_by_lane();
    }
    signal(SIGBUS, recover);
    ordered_accesses(8);
    ordered_accesses(15);
    return 0;
}
