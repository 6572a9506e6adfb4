// Runs instruction words from given states, for the comparison with QEMU in interpreter_test.cpp.
// The input is two pages of data and then the cases. Each comes out again as it is after its words have run.
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { data_size = 8192, largest_vector = 256 };

// The offsets are repeated in the assembly below, and the layout in the test.
struct Case {
    uint64_t general[32];
    uint64_t flags;
    uint64_t fpcr;
    uint64_t fpsr;
    uint64_t signal;
    uint64_t fault_address;
    uint64_t data_hash;
    uint32_t words[4];
    unsigned char vectors_and_predicates[32 * largest_vector + 17 * largest_vector / 8];
};

struct Case current; // NOLINT(misc-use-internal-linkage): the assembly uses it
extern uint32_t slot[];
void run_case(void);
uint64_t vector_size(void);

__asm__(".arch armv8.2-a+sve\n"
        ".macro each_register, move\n"
        "add x1, x0, #320\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        "\\move z\\n, [x1, #\\n, mul vl]\n"
        ".endr\n"
        "addvl x1, x1, #16; addvl x1, x1, #16\n"
        ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "\\move p\\n, [x1, #\\n, mul vl]\n"
        ".endr\n"
        ".endm\n"
        ".macro each_general, move\n"
        ".irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30\n"
        "\\move x\\n, [x0, #8 * \\n]\n"
        ".endr\n"
        ".endm\n"
        ".text\n"
        "vector_size: rdvl x0, #1; ret\n"
        "run_case: adrp x0, current; add x0, x0, :lo12:current\n"
        "each_register ldr\n"
        "ldr p0, [x1, #16, mul vl]; wrffr p0.b; ldr p0, [x1]\n"
        "ldp x1, x2, [x0, #248]; mov sp, x1; msr nzcv, x2\n"
        "ldp x1, x2, [x0, #264]; msr fpcr, x1; msr fpsr, x2\n"
        "each_general ldr\n"
        "ldr x0, [x0]; b slot\n"
        // No register is free, so x0 waits in that for the thread pointer.
        "back: msr tpidr_el0, x0; adrp x0, current; add x0, x0, :lo12:current\n"
        "each_general str\n"
        "mrs x1, tpidr_el0; str x1, [x0]\n"
        "mov x1, sp; mrs x2, nzcv; stp x1, x2, [x0, #248]\n"
        "mrs x1, fpcr; mrs x2, fpsr; stp x1, x2, [x0, #264]\n"
        "each_register str\n"
        "rdffr p0.b; str p0, [x1, #16, mul vl]\n"
        "adrp x0, thread_pointer; ldr x0, [x0, :lo12:thread_pointer]; msr tpidr_el0, x0\n"
        "adrp x0, handler_stack + 65536; add sp, x0, :lo12:handler_stack + 65536\n"
        "mov x0, #0; b finish\n"
        // On a page of its own, so that QEMU need not translate the rest again for each case.
        ".balign 4096\n"
        ".globl slot; slot: nop; nop; nop; nop; b back\n"
        ".balign 4096\n");

// NOLINTBEGIN(misc-use-internal-linkage): the assembly uses them
void* thread_pointer;
_Alignas(16) char handler_stack[65536];
static sigjmp_buf next_case;

void finish(int number, siginfo_t* info, void* context) {
    (void)context;
    current.signal = (uint64_t)number;
    current.fault_address = number == SIGSEGV ? (uint64_t)info->si_addr : 0;
    siglongjmp(next_case, 1);
}
// NOLINTEND(misc-use-internal-linkage)

int main(void) {
    static uint64_t first_data[data_size / 8];
    const size_t case_size =
        sizeof current - sizeof current.vectors_and_predicates + 32 * vector_size() + 17 * vector_size() / 8;
    uint64_t* data =
        mmap((void*)0x20000000, data_size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const struct sigaction action = {.sa_sigaction = finish, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER};
    sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = sizeof handler_stack}, NULL);
    sigaction(SIGILL, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
    thread_pointer = __builtin_thread_pointer();
    if (mprotect(slot, 4096, PROT_READ | PROT_WRITE | PROT_EXEC) != 0 || fread(first_data, data_size, 1, stdin) != 1) {
        return 1;
    }
    while (fread(&current, case_size, 1, stdin) == 1) {
        memcpy(data, first_data, data_size);
        memcpy(slot, current.words, sizeof current.words);
        __builtin___clear_cache((char*)slot, (char*)(slot + 4));
        if (sigsetjmp(next_case, 0) == 0) {
            run_case();
        }
        for (size_t index = 0; index < data_size / 8; ++index) {
            current.data_hash = ((current.data_hash ^ current.data_hash >> 32) + data[index]) * 0x9e3779b97f4a7c15;
        }
        fwrite(&current, case_size, 1, stdout);
    }
    return 0;
}
