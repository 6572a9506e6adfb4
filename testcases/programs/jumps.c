#include "probe.h"

#include <alloca.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static jmp_buf plain;
static sigjmp_buf with_mask;

__attribute__((noinline)) long descend(int level, long kept) {
    if (level == 0) {
        longjmp(plain, 1);
    }
    return descend(level - 1, kept + 1) * kept + printf("never\n");
}

static int leave_qsort(const void* left, const void* right) {
    siglongjmp(with_mask, *(const int*)left + *(const int*)right);
}

__attribute__((noinline)) int interpret(const char* program, size_t size) {
    int total = 0;
    for (; *program != '\0'; ++program) {
        char scratch[size];
        memset(scratch, *program, size);
        switch (scratch[size - 1]) {
        case 'a':
            total += 3;
            break;
        case 'b':
            total *= 5;
            break;
        case 'c':
            total -= interpret(program + 1, size + 40);
            break;
        case 'd':
            total ^= 9;
            break;
        case 'e':
            total /= 2;
            break;
        default:
            total += printf("%c", *program);
        }
    }
    return total;
}

__attribute__((noinline)) void grow_then_leave(size_t size) {
    if (setjmp(plain) == 0) {
        _Alignas(128) char aligned[200];
        char* grown = alloca(size);
        (void)snprintf(aligned, sizeof aligned, "%zu", size);
        (void)snprintf(grown, size, "%s", aligned);
        puts(grown);
        descend(2, 1);
    }
}

int main(void) {
    for (volatile int round = 0; round < 5000; ++round) {
        if (setjmp(plain) == 0) {
            descend(round % 7, round);
        }
    }
    if (setjmp(plain) == 0) {
        longjmp(plain, 1);
    }
    int values[] = {4, 3};
    if (sigsetjmp(with_mask, 1) == 0) {
        qsort(values, 2, sizeof values[0], leave_qsort);
    }
    grow_then_leave(100000);
    printf("%d\n", interpret("abcdexabcde", 10));
    probe();
    return 0;
}
