#include "probe.h"

#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { count = 4, stack_size = 65536 };
static ucontext_t scheduler;
static ucontext_t contexts[count];

// Each passes control to the next, and the last to the scheduler.
__attribute__((noinline)) long pass_on(int self, int depth, long kept) {
    if (depth > 0) {
        return pass_on(self, depth - 1, kept * 3) + kept;
    }
    swapcontext(&contexts[self], self + 1 < count ? &contexts[self + 1] : &scheduler);
    return kept;
}

void work(int self) {
    for (int round = 0; round < 3; ++round) {
        printf("%d: %ld\n", self, pass_on(self, (self + round) % 3, self + 1));
    }
    probe();
}

int main(void) {
    static char in_data[stack_size];
    char in_stack[stack_size];
    char* on_heap = malloc((size_t)2 * stack_size);
    char* stacks[count] = {on_heap + stack_size, on_heap, in_stack, in_data};
    for (int generation = 0; generation < 2; ++generation) {
        for (int self = 0; self < count; ++self) {
            getcontext(&contexts[self]);
            contexts[self].uc_stack.ss_sp = stacks[self];
            contexts[self].uc_stack.ss_size = stack_size;
            contexts[self].uc_link = self + 1 < count ? &contexts[self + 1] : &scheduler;
            makecontext(&contexts[self], (void (*)(void))work, 1, self);
        }
        for (int round = 0; round < 4; ++round) {
            swapcontext(&scheduler, &contexts[0]);
        }
    }
    free(on_heap);
    return 0;
}
