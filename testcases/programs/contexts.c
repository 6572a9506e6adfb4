// Handlers that read and change the registers of the code that has faulted.
#define _GNU_SOURCE
#include "show.h"

#include <execinfo.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

static volatile long offset;
static volatile int depth;
static char* page;

static void skip(int number, siginfo_t* info, void* context) {
    mcontext_t* registers = &((ucontext_t*)context)->uc_mcontext;
    const struct fpsimd_context* vectors = (struct fpsimd_context*)registers->__reserved;
    offset = (long)((char*)info->si_addr - (char*)registers->regs[1]);
    registers->regs[0] =
        number + (vectors->head.magic == FPSIMD_MAGIC ? (long)vectors->vregs[3] : 0) + (registers->pstate >> 28);
    registers->pc += 4;
    void* frames[32];
    depth = backtrace(frames, 32);
    __asm__ volatile("movi v3.2d, #0" ::: "v3");
}

static void allow(int number, siginfo_t* info, void* context) {
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

#define FAULT(setup, instruction)                                                                                      \
    ({                                                                                                                 \
        register long result __asm__("x0");                                                                            \
        __asm__ volatile("mov x2, #100\n fmov d3, x2\n cmp x2, x2\n" setup "\n0: " instruction                         \
                         "\n fmov x2, d3\n add x0, x0, x2"                                                             \
                         : "=r"(result)::"x1", "x2", "v3", "cc");                                                      \
        result;                                                                                                        \
    })

/// Faults in the middle of a block that saves and changes callee-saved registers.
__attribute__((noinline)) static long store_between_saves(char* to) {
    __asm__ volatile("mov x19, #1\n strb w19, [%0]\n mov x20, #2\n mov x21, #3" ::"r"(to)
                     : "x19", "x20", "x21", "memory");
    return *to;
}

int main(void) {
    const int numbers[] = {SIGSEGV, SIGILL, SIGTRAP, SIGBUS};
    for (int index = 0; index < 4; ++index) {
        sigaction(numbers[index], &(struct sigaction){.sa_sigaction = skip, .sa_flags = SA_SIGINFO}, NULL);
    }
    show("load", FAULT("mov x1, #64", "ldr x0, [x1, #8]"));
    SHOW(offset);
    SHOW(depth);
    show("udf", FAULT("adr x1, 0f", "udf #0"));
    SHOW(offset);
    show("brk", FAULT("adr x1, 0f", "brk #1"));
    SHOW(offset);
    show("ldxr", FAULT("add x1, sp, #1", "ldxr x0, [x1]"));

    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = allow, .sa_flags = SA_SIGINFO}, NULL);
    SHOW(store_between_saves(page));
}
