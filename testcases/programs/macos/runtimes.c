// What language runtimes use, and only macOS has. It prints each expectation that fails.
#include <dispatch/dispatch.h>
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <libkern/OSCacheControl.h>
#include <mach-o/dyld.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/event.h>
#include <sys/mman.h>
#include <sys/sysctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPECT(test) ((test) ? 0 : printf("wrong: %s\n", #test))

static int queue;
static dispatch_semaphore_t semaphore;
static unsigned* code;
static int faults;

static int change(uintptr_t identity, int filter, int flags, unsigned filter_flags, long data) {
    struct kevent event;
    EV_SET(&event, identity, filter, flags, filter_flags, data, &queue);
    return kevent(queue, &event, 1, NULL, 0, NULL);
}

static struct kevent next_event(int waits) {
    struct kevent event = {0};
    kevent(queue, NULL, 0, &event, 1, waits ? NULL : &(struct timespec){0, 0});
    return event;
}

static void* wake_first_thread(void* unused) {
    usleep(2000);
    change(7, EVFILT_USER, 0, NOTE_TRIGGER, 0);
    usleep(2000);
    dispatch_semaphore_signal(semaphore);
    return unused;
}

static void events(void) {
    int ends[2];
    pipe(ends);
    queue = kqueue();
    EXPECT(change(ends[0], EVFILT_READ, EV_DELETE, 0, 0) == -1 && errno == ENOENT);
    EXPECT(change(ends[0], EVFILT_READ, EV_ADD | EV_CLEAR, 0, 0) == 0 && next_event(0).filter == 0);
    change(ends[1], EVFILT_WRITE, EV_ADD | EV_ONESHOT, 0, 0);
    EXPECT(next_event(0).filter == EVFILT_WRITE && next_event(0).filter == 0);
    write(ends[1], "abc", 3);
    const struct kevent readable = next_event(1);
    EXPECT(readable.ident == ends[0] && readable.data == 3 && readable.udata == &queue && next_event(0).filter == 0);
    close(ends[1]);
    EXPECT(next_event(1).flags & EV_EOF);
    close(ends[0]);
    change(5, EVFILT_TIMER, EV_ADD | EV_ONESHOT, 0, 2);
    EXPECT(next_event(1).ident == 5);

    semaphore = dispatch_semaphore_create(0);
    EXPECT(dispatch_semaphore_wait(semaphore, dispatch_time(DISPATCH_TIME_NOW, NSEC_PER_MSEC)) != 0);
    change(7, EVFILT_USER, EV_ADD | EV_CLEAR, 0, 0);
    pthread_t thread;
    pthread_create(&thread, NULL, wake_first_thread, NULL);
    EXPECT(next_event(1).ident == 7 && next_event(0).filter == 0);
    EXPECT(dispatch_semaphore_wait(semaphore, DISPATCH_TIME_FOREVER) == 0);
    pthread_join(thread, NULL);
}

static void skip_instruction(int number, siginfo_t* details, void* context) {
    faults += number == SIGBUS && details->si_addr == code;
    ((ucontext_t*)context)->uc_mcontext->__ss.__pc += 4;
}

static void* run_code(void* unused) {
    return (void*)((long (*)(void))code)();
}

static void generated_code(void) {
    const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    EXPECT(mmap(NULL, 16384, all, MAP_ANON | MAP_PRIVATE, -1, 0) == MAP_FAILED);
    code = mmap(NULL, 16384, all, MAP_ANON | MAP_PRIVATE | MAP_JIT, -1, 0);
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = skip_instruction, .sa_flags = SA_SIGINFO}, NULL);
    *(volatile unsigned*)code = 1;
    EXPECT(faults == 1);
    pthread_jit_write_protect_np(0);
    code[0] = 0xd2800540; // mov x0, #42
    code[1] = 0xd65f03c0; // ret
    sys_icache_invalidate(code, 8);
    // Another thread may run what this one may only write.
    pthread_t thread;
    void* result = NULL;
    pthread_create(&thread, NULL, run_code, NULL);
    pthread_join(thread, &result);
    *(volatile unsigned*)(code + 2) = 0;
    pthread_jit_write_protect_np(1);
    EXPECT(result == (void*)42 && run_code(NULL) == result && faults == 1);
}

// Its prologue has no compact form, so its unwind data is DWARF's.
void odd_frame(void (*)(void));
__asm__(".globl _odd_frame\n.p2align 2\n_odd_frame:\n.cfi_startproc\n"
        "sub sp, sp, #48\n.cfi_def_cfa_offset 48\nstp x29, x30, [sp, #16]\n.cfi_offset 29, -32\n.cfi_offset 30, -24\n"
        "add x29, sp, #16\nblr x0\nldp x29, x30, [sp, #16]\nadd sp, sp, #48\nret\n.cfi_endproc");

static void walk_stack(void) {
    void* callers[8];
    Dl_info names[3] = {0};
    for (int index = 0, count = backtrace(callers, 8); index < 3 && index < count; ++index) {
        dladdr(callers[index], &names[index]);
    }
    EXPECT(strcmp(names[1].dli_sname, "odd_frame") == 0 && strcmp(names[2].dli_sname, "main") == 0);
}

static void loading(void) {
    EXPECT(dlopen("./absent.dylib", RTLD_NOW) == NULL && strstr(dlerror(), "absent.dylib") && dlerror() == NULL);
    EXPECT(dlopen("./plugin.dylib", RTLD_NOLOAD) == NULL && _dyld_image_count() == 1);
    void* plugin = dlopen("./plugin.dylib", RTLD_NOW);
    EXPECT(*(int*)dlsym(plugin, "initialized") == 1 && dlopen("./plugin.dylib", RTLD_NOW) == plugin);
    EXPECT(*(int*)dlsym(RTLD_DEFAULT, "initialized") == 1 && dlsym(RTLD_NEXT, "puts") == puts);
    EXPECT(dlsym(plugin, "absent") == NULL && strstr(_dyld_get_image_name(1), "/plugin.dylib"));
}

static void machine(void) {
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_setspecific(key, &key);
    void** slots;
    __asm__("mrs %0, tpidrro_el0" : "=r"(slots));
    EXPECT(slots[key] == &key && slots[0] == pthread_self() && slots[1] == &errno);
    int value = 0;
    EXPECT(sysctlbyname("hw.optional.armv8_2_sha3", &value, &(size_t){sizeof value}, NULL, 0) == 0 && value == 1);
    EXPECT(aligned_alloc(64, 100) == NULL);
}

int main(int count, char** arguments) {
    if (count > 1) {
        return 3;
    }
    pid_t child;
    int status = 0;
    EXPECT(posix_spawn(&child, "./absent", NULL, NULL, arguments, NULL) == ENOENT);
    EXPECT(posix_spawn(&child, arguments[0], NULL, NULL, (char*[]){"again", "now", NULL}, NULL) == 0);
    EXPECT(wait(&status) == child && WEXITSTATUS(status) == 3);
    events();
    generated_code();
    odd_frame(walk_stack);
    loading();
    machine();
    puts("done");
    return 0;
}
