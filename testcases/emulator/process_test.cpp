#include "helpers/workspace.hpp"

#include <csignal>

namespace abide::test {
namespace {

/// The host's own kernel is the oracle, since QEMU cannot start an AArch64 program and lacks robust futexes.
void check_like_host(const std::string& name) {
    const Workspace workspace;
    const Words source{"-w", "-O1", "-g", in_repository("testcases/programs/" + name)};
    tool(Words{"gcc", "-o", "prog"} + source);
    const std::string expected = tool({"./prog"});
    for (const Words& flags : {Words{}, Words{"-static", "-mbranch-protection=standard"}}) {
        gcc("prog", source + flags);
        for (const Words& options : {Words{"--check", "all"}, Words{"--no-check"}}) {
            const Run run = abide_run(options + Words{"--timeout", "100", "./prog"});
            run.check_clean();
            CHECK_EQ(run.output, expected);
        }
    }
}

Run run_with_threads(const std::string& code, const Words& options = {}) {
    write_file(
        "main.c",
        "#include <pthread.h>\n#include <semaphore.h>\n#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n"
        "#include <sys/mman.h>\n#include <sys/wait.h>\n#include <unistd.h>\n" +
            code);
    return abide_run(Words{"main.c", "--timeout", "100"} + options);
}

std::string routine_that_breaks_x19() {
    return write_file("f.s", ".globl f\nf: add x19, x19, #1\nret\n");
}

} // namespace

TEST_CASE("threads") {
    check_like_host("threads.c");
}

TEST_CASE("signals") {
    check_like_host("signals.c");
}

TEST_CASE("processes") {
    check_like_host("processes.c");
}

TEST_CASE("sockets and polling") {
    check_like_host("sockets.c");
}

TEST_CASE("shared memory, semaphores and message queues") {
    check_like_host("interprocess.c");
}

TEST_CASE("/proc and the CPU clocks describe the guest") {
    check_like_host("own_description.c");
}

TEST_CASE("a handler sees and changes the registers at a fault") {
    const Workspace workspace;
    gcc("prog", {"-O1", "-g", in_repository("testcases/programs/contexts.c")});
    check_like_qemu({"prog"});
    check_like_qemu({"prog"}, {"--check-instructions", "all"});
}

TEST_CASE("C++ threads unwind when they are cancelled, and throw from handlers") {
    const Workspace workspace;
    write_file("main.cpp", R"(#include <csignal>
        #include <cstdio>
        #include <future>
        #include <unistd.h>
        struct Guard { ~Guard() { std::puts("unwound"); } };
        int main() {
            std::thread sleeper([] { Guard guard; pause(); });
            usleep(2000);
            pthread_cancel(sleeper.native_handle());
            sleeper.join();
            try { std::async([] { throw 5; }).get(); } catch (int n) { std::printf("%d\n", n); }
            std::signal(SIGSEGV, [](int n) { throw n; });
            try { *(volatile int*)8 = 0; } catch (int n) { std::printf("%d\n", n); }
        })");
    gcc("prog", {"-O2", "-g", "-fnon-call-exceptions", "main.cpp", "-lstdc++"});
    CHECK_EQ(check_like_qemu({"prog"}), "unwound\n5\n11\n");
}

TEST_CASE("no signal interrupts the return from a handler, where libgcc could not unwind") {
    const Workspace workspace;
    run_with_threads(R"(#include <ucontext.h>
        volatile int handled;
        void note(int n, siginfo_t* info, void* context) {
            const unsigned* pc = (unsigned*)((ucontext_t*)context)->uc_mcontext.pc;
            if (pc[0] == 0xd2801168 || pc[-1] == 0xd2801168) abort(); // mov x8, #139
            ++handled;
        }
        void nothing(int n) {}
        void* work(void* p) { while (handled < 10) raise(SIGUSR1); return p; }
        int main(void) {
            pthread_t t;
            signal(SIGUSR1, nothing);
            sigaction(SIGUSR2, &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO}, 0);
            pthread_create(&t, 0, work, 0);
            while (handled < 10) { pthread_kill(t, SIGUSR2); sched_yield(); }
        })")
        .check_clean();
}

TEST_CASE("a seed replays a schedule") {
    const Workspace workspace;
    const auto order = [](const char* seed) {
        return run_with_threads(R"(
            volatile long total;
            void* race(void* p) { for (int n = 0; n < 300000; ++n) total = total * 3 + (long)p; return 0; }
            int main(void) { pthread_t t; pthread_create(&t, 0, race, 0); race((void*)1); pthread_join(t, 0); printf("%ld", total); })",
                                {"--seed", seed})
            .output;
    };
    CHECK_EQ(order("1"), order("1"));
    CHECK_NE(order("1"), order("2"));
}

TEST_CASE("a thousand threads and fifty thousand mappings") {
    const Workspace workspace;
    run_with_threads(R"(
        pthread_barrier_t all;
        void* meet(void* p) { pthread_barrier_wait(&all); return p; }
        int main(void) {
            static pthread_t threads[1000];
            long sum = 0;
            pthread_barrier_init(&all, 0, 1000);
            for (long n = 0; n < 1000; ++n) if (pthread_create(&threads[n], 0, meet, (void*)n)) return 2;
            for (long n = 0, got; n < 1000; ++n) { pthread_join(threads[n], (void**)&got); sum += got; }
            for (int n = 0; n < 50000; ++n) sum += *(char*)mmap(0, 4096, PROT_READ | n % 2 * PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return sum != 499500;
        })")
        .check_clean();
}

TEST_CASE("a deadlock shows each thread") {
    const Workspace workspace;
    const Run run = run_with_threads(R"(pthread_mutex_t a, b; pthread_barrier_t both;
        void* ab(void* p) { pthread_mutex_lock(&a); pthread_barrier_wait(&both); pthread_mutex_lock(&b); return p; }
        void* ba(void* p) { pthread_mutex_lock(&b); pthread_barrier_wait(&both); pthread_mutex_lock(&a); return p; }
        int main(void) { pthread_t t; pthread_barrier_init(&both, 0, 2); pthread_create(&t, 0, ab, 0); pthread_create(&t, 0, ba, 0); pthread_join(t, 0); })");
    CHECK_EQ(run.status, 124);
    run.check_says("deadlock: thread 1 waits for thread 3 to end\n  --> main.c:12");
    run.check_says("thread 2 waits for a mutex that thread 3 holds\n  --> main.c:10");
    run.check_says("thread 3 waits for a mutex that thread 2 holds\n  --> main.c:11");
    CHECK_EQ(run.report["outcome"]["other_threads"].size(), 2);

    run_with_threads("sem_t s; void post(int n) { sem_post(&s); }\n"
                     "int main(void) { signal(SIGALRM, post); ualarm(5000, 0); while (sem_wait(&s)) {} }")
        .check_clean();
}

TEST_CASE("a break is found in a thread, a handler, a child and the program that a child becomes") {
    const Workspace workspace;
    for (const char* start :
         {"pthread_t t; pthread_create(&t, 0, g, 0); pthread_join(t, 0);", "signal(SIGUSR1, (void*)g); raise(SIGUSR1);",
          "for (int n = 0; n < 3; ++n) if (!fork()) { g(0); _exit(0); } while (wait(0) > 0) {}",
          "if (!fork()) { if (!fork()) execl(v[0], v[0], \"again\", 0); wait(0); _exit(0); } wait(0);",
          "g(0); execl(\"/bin/true\", \"true\", 0);", "execl(v[0], v[0], \"again\", 0);"}) {
        INFO(std::string(start));
        const Run run =
            run_with_threads(text("void f(void); void* g(void* p) {{ f(); __asm__(\"\" ::: \"x19\"); return p; }}\n"
                                  "int main(int c, char** v) {{ if (c > 1) {{ g(0); return 0; }} {} }}",
                                  start),
                             {routine_that_breaks_x19()});
        CHECK_EQ(run.status, 86);
        REQUIRE_EQ(run.report["findings"].size(), 1);
        CHECK_EQ(run.report["findings"][0]["line"], 2);
        CHECK_EQ(run.errors.find("error["), run.errors.rfind("error["));
    }
}

TEST_CASE("a child keeps its own status, and a host program that takes over gives its own") {
    const Workspace workspace;
    const Run run = run_with_threads(R"(void f(void);
        int main(void) { int s; if (!fork()) { f(); _exit(3); } wait(&s); printf("%d", WEXITSTATUS(s)); })",
                                     {routine_that_breaks_x19()});
    CHECK_EQ(run.output, "3");
    run.check_says("in the child process");

    const Run replaced = run_with_threads(R"(int main(void) { execl("/bin/sh", "sh", "-c", "exit 9", 0); })");
    CHECK_EQ(replaced.status, 9);
    CHECK_EQ(replaced.report["outcome"]["status"], 9);
    gcc("prog", {"main.c"});
    CHECK_EQ(shell("$ABIDE prog").status, 9);
}

TEST_CASE("a signal from outside reaches the handler, in a loop and in a call") {
    const Workspace workspace;
    write_file("main.c", R"(#include <signal.h>
        #include <unistd.h>
        void leave(int n) { _exit(n); }
        int main(int c, char** v) { signal(SIGINT, leave); signal(SIGABRT, leave); write(1, "x", 1); for (;;) if (c > 1) pause(); })");
    gcc("prog", {"main.c"});
    CHECK_EQ(shell("$ABIDE prog >a & until [ -s a ]; do sleep 0.01; done; kill -INT $!; wait $!").status, SIGINT);
    CHECK_EQ(shell("$ABIDE prog waits >b & until [ -s b ]; do sleep 0.01; done; kill -ABRT $!; wait $!").status,
             SIGABRT);
}

TEST_CASE("a handler for SIGSEGV does not hide a lost return address") {
    const Workspace workspace;
    const Run run = run_with_threads("void f(void); int main(void) { signal(SIGSEGV, _exit); f(); }",
                                     {write_file("f.s", ".globl f\nf: mov x30, #0\nret\n")});
    CHECK_EQ(run.report["findings"][0]["rule"], "return-address");
}

TEST_CASE("the time limit ends children too") {
    const Workspace workspace;
    write_file("main.c", "#include <unistd.h>\nint main(void) { fork(); for (;;) {} }");
    // cat ends only when no process holds the pipe.
    shell("$ABIDE run --timeout 0.2 main.c | cat").check_says("limit[--timeout 0.2]");
}

} // namespace abide::test
