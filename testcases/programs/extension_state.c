// What Linux does with SVE's registers, the keys and guarded pages. It needs a core with vectors of 16 to 256 bytes.
// With the argument "linux" it also prints what QEMU does in another way.
#define _GNU_SOURCE
#include "show.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static long vector_size(void) {
    long bytes = 0;
    __asm__ volatile("rdvl %0, #1" : "=r"(bytes));
    return bytes;
}

static void* report_size(void* wanted) {
    const long inherited = vector_size();
    prctl(PR_SVE_SET_VL, wanted);
    return (void*)(inherited * 1000 + vector_size());
}

static struct _aarch64_ctx* find_record(ucontext_t* context, unsigned magic) {
    struct _aarch64_ctx* record = (struct _aarch64_ctx*)context->uc_mcontext.__reserved;
    while (record->magic != magic && record->magic != 0) {
        record = record->magic == EXTRA_MAGIC ? (void*)((struct extra_context*)record)->datap
                                              : (void*)((char*)record + record->size);
    }
    return record->magic == magic ? record : NULL;
}

static void edit_frame(int number, siginfo_t* info, void* given) {
    ucontext_t* context = given;
    unsigned char* record = (unsigned char*)find_record(context, SVE_MAGIC);
    const unsigned bytes = ((struct sve_context*)record)->vl;
    const unsigned parts = bytes / 16;
    printf("signal %d code %d: %u bytes, extra %d, z5 ends in %d, p3 %#x, FFR %#x\n", number, info->si_code, bytes,
           find_record(context, EXTRA_MAGIC) != NULL, record[SVE_SIG_ZREG_OFFSET(parts, 5) + bytes - 1],
           record[SVE_SIG_PREG_OFFSET(parts, 3)], record[SVE_SIG_FFR_OFFSET(parts)]);
    record[SVE_SIG_ZREG_OFFSET(parts, 5) + bytes - 1] = 42;
    ((unsigned char*)&((struct fpsimd_context*)find_record(context, FPSIMD_MAGIC))->vregs[5])[15] = 42;
    record[SVE_SIG_PREG_OFFSET(parts, 3)] = 1;
    context->uc_mcontext.pc += 4;
    __asm__ volatile("dup z5.b, #0; pfalse p3.b" ::: "z5", "p3");
}

static void show_registers(const unsigned char* vector, const unsigned char* predicate) {
    printf("z5 starts with %d and ends in %d, p3 %#x\n", vector[0], vector[vector_size() - 1], predicate[0]);
}

static void take_signal(long bytes) {
    unsigned char vector[256];
    unsigned char predicate[32];
    prctl(PR_SVE_SET_VL, bytes);
    __asm__ volatile("index z5.b, #1, #1; ptrue p3.h; setffr; brk #0; str z5, [%0]; str p3, [%1]" ::"r"(vector),
                     "r"(predicate)
                     : "z5", "p3", "memory");
    show_registers(vector, predicate);
}

static void make_system_call(void) {
    unsigned char vector[256];
    unsigned char predicate[32];
    __asm__ volatile("index z5.b, #1, #1; ptrue p3.h; mov x8, #172; svc #0; str z5, [%0]; str p3, [%1]" ::"r"(vector),
                     "r"(predicate)
                     : "x0", "x8", "z5", "p3", "memory");
    show_registers(vector, predicate);
}

static void change_vector_sizes(void) {
    SHOW(prctl(PR_SVE_SET_VL, 24));
    SHOW(prctl(PR_SVE_SET_VL, 32));
    pthread_t thread;
    void* sizes = NULL;
    pthread_create(&thread, NULL, report_size, (void*)128);
    pthread_join(thread, &sizes);
    SHOW((long)sizes);
    SHOW(vector_size());
    fflush(stdout);
    if (fork() == 0) {
        _exit((int)vector_size());
    }
    int status = 0;
    wait(&status);
    SHOW(WEXITSTATUS(status));
}

/// Of several pointers, so that no two keys agree by chance.
static unsigned long signatures(void) {
    unsigned long all = 0;
    for (unsigned long pointer = 16; pointer <= 128; pointer += 16) {
        unsigned long value = pointer;
        __asm__ volatile("paciza %0" : "+r"(value));
        all = all << 8 | value >> 48;
    }
    return all;
}

static void change_keys(void) {
    const unsigned long first = signatures();
    SHOW(first != 0);
    SHOW(prctl(PR_PAC_RESET_KEYS, PR_PAC_APDAKEY, 0, 0, 0));
    SHOW(signatures() == first);
    SHOW(prctl(PR_PAC_RESET_KEYS, 0, 0, 0, 0));
    SHOW(signatures() == first);
    SHOW(prctl(PR_PAC_RESET_KEYS, 32, 0, 0, 0));
}

static void disable_keys(void) {
    SHOW(prctl(PR_PAC_GET_ENABLED_KEYS, 0, 0, 0, 0));
    SHOW(prctl(PR_PAC_SET_ENABLED_KEYS, PR_PAC_APIAKEY, 0, 0, 0));
    SHOW(prctl(PR_PAC_GET_ENABLED_KEYS, 0, 0, 0, 0));
    SHOW(signatures());
}

static sigjmp_buf escape;

static void leave_handler(int number, siginfo_t* info, void* context) {
    printf("signal %d code %d, BTYPE %llu\n", number, info->si_code,
           ((ucontext_t*)context)->uc_mcontext.pstate >> 10 & 3);
    siglongjmp(escape, 1);
}

static void guard_a_page(void) {
    const unsigned bti_c_then_ret[] = {0xd503245f, 0xd65f03c0};
    char* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, bti_c_then_ret, sizeof bti_c_then_ret);
    __builtin___clear_cache(page, page + sizeof bti_c_then_ret);
    sigaction(SIGILL, &(struct sigaction){.sa_sigaction = leave_handler, .sa_flags = SA_SIGINFO}, NULL);
    for (int round = 0; round < 4; ++round) {
        mprotect(page, 4096, PROT_READ | PROT_EXEC | (round >= 2 ? PROT_BTI : 0));
        void (*entry)(int) = (void (*)(int))(page + round % 2 * 4L);
        if (sigsetjmp(escape, 1) == 0) {
            entry(0);
            puts("called");
        }
        signal(SIGUSR1, entry);
        if (sigsetjmp(escape, 1) == 0) {
            raise(SIGUSR1);
            puts("handled");
        }
    }
}

int main(int count, char** words) {
    if (count > 1 && strcmp(words[1], "linux") != 0) {
        printf("after exec %#x\n", prctl(PR_SVE_GET_VL));
        fflush(stdout);
        return words[1][0] == '2' ? 0 : execl(words[0], words[0], "2", NULL);
    }
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = edit_frame, .sa_flags = SA_SIGINFO}, NULL);
    if (count > 1) {
        SHOW(getauxval(AT_MINSIGSTKSZ));
        make_system_call();
        disable_keys();
        SHOW(prctl(PR_SVE_SET_VL, 32 | PR_SVE_SET_VL_ONEXEC));
        SHOW(vector_size());
        for (int flags = 0; flags <= PR_SVE_VL_INHERIT; flags += PR_SVE_VL_INHERIT) {
            fflush(stdout);
            if (fork() == 0) {
                prctl(PR_SVE_SET_VL, 32 | PR_SVE_SET_VL_ONEXEC | flags);
                execl(words[0], words[0], "1", NULL);
            }
            wait(NULL);
        }
        return 0;
    }
    for (long bytes = 16; bytes <= 256; bytes += bytes < 128 ? 16 : 128) {
        take_signal(bytes);
    }
    change_vector_sizes();
    change_keys();
    guard_a_page();
    return 0;
}
