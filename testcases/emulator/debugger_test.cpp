#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

constexpr const char* debugged_source = R"(#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
long twice(long);
long total;
volatile int spins;
void* worker(void* unused) {
    for (;;) pause();
}
int main(int count, char** words) {
    pthread_t thread;
    pthread_create(&thread, 0, worker, 0);
    usleep(1000);
    total = twice(21);
    printf("total %ld\n", total);
    fflush(stdout);
    while (spins) {}
    return count > 1 ? pause() : 0;
}
)";

Words write_debugged(const std::string& target, const std::string& body = "") {
    write_file("main.c", debugged_source);
    write_file("twice.s", replaced(".globl @twice\n.p2align 2\n@twice:\nfmov d1, #1.5\ncmp x0, #21\n" + body +
                                       "add x0, x0, x0\nret\n",
                                   "@", target == "macos" ? "_" : ""));
    return {"--target", target, "main.c", "twice.s"};
}

/// Runs abide with a debugger that reads the commands from a file, and returns what both print.
Run debug(const std::string& debugger, const std::string& commands, const Words& words,
          const std::string& meanwhile = "") {
    write_file("commands", commands);
    const bool is_gdb = debugger.starts_with("gdb");
    write_file(debugger + "-batch", text("#!/bin/sh\necho $$ >pid\nHOME=. exec {} {} \"$@\" {} commands\n", debugger,
                                         is_gdb ? "-batch" : "-b", is_gdb ? "-x" : "-s"));
    std::filesystem::permissions(debugger + "-batch", std::filesystem::perms::owner_all);
    Run run = shell(text("({} :) & timeout 100 $ABIDE {} --debugger ./{}-batch {} >all 2>&1", meanwhile, words.front(),
                         debugger, join(std::span(words).subspan(1), " ")));
    run.errors = read_file("all");
    return run;
}

void check_says_all(const Run& run, const Words& phrases) {
    for (const std::string& phrase : phrases) {
        run.check_says(phrase);
    }
}

} // namespace

TEST_CASE("GDB stops, steps, watches, reads and writes") {
    const Workspace workspace;
    const Run run = debug("gdb-multiarch", R"(break main.c:14
continue
info threads
thread 2
backtrace
thread 1
break *twice
continue
backtrace
stepi 2
info registers cpsr
print $v1.d.f[0]
set $v1.d.u[1] = 7
set $cpsr = 0x80000000
set $x0 = 50
nexti
info registers cpsr
print $v1.d.u[1]
finish
watch total
continue
delete
print (long) twice(4)
set var total = total + 1
continue
)",
                          Words{"run"} + write_debugged("linux"));
    CHECK_EQ(run.status, 0);
    check_says_all(run, {"Breakpoint 2, main", "in worker (unused=0x0) at main.c:8", "twice () at twice.s:4",
                         "words=0x", "[ C Z ]", "$1 = 1.5", "[ N ]", "$2 = 7", "$3 = 8", "New value = 100", "total 101",
                         "exited normally"});
    CHECK_FALSE(run.says("error["));
}

TEST_CASE("GDB records a routine, and steps back through it") {
    const Workspace workspace;
    const Run run = debug("gdb-multiarch", R"(break *twice
continue
record
stepi 3
print $x0
reverse-stepi
print $x0
record stop
kill
)",
                          Words{"run"} + write_debugged("linux"));
    check_says_all(run, {"$1 = 42", "$2 = 21"});
}

TEST_CASE("LLDB does the same, for ELF and for Mach-O") {
    for (const char* target : {"linux", "macos"}) {
        const Workspace workspace;
        const Run run = debug("lldb-19", R"(breakpoint set --file main.c --line 14
continue
thread list
breakpoint set --name twice --skip-prologue false
continue
bt
si
ni
register read cpsr
register read v1 --format float64[]
register write x0 50
finish
watchpoint set variable total
continue
watchpoint delete 1
memory write --size 8 &total 0x65
continue
)",
                              Words{"run"} + write_debugged(target));
        CHECK_EQ(run.status, 0);
        check_says_all(run, {"thread #2", "twice at twice.s:4", "at main.c:14", "cpsr = 0x60000000", "v1 = {1.5 0}",
                             "new value: 100", "total 101", "exited with status = 0"});
    }
}

TEST_CASE("both know SVE's registers, and see through a signed return address") {
    const Workspace workspace;
    write_file("main.c", R"(__attribute__((noinline)) long inner(void) {
            long sum;
            __asm__ volatile("index z1.d, #1, #1; ptrue p2.d; .globl stop; stop: uaddv d1, p2, z1.d; fmov %0, d1" : "=r"(sum) :: "v1");
            return sum;
        }
        long outer(void) { return inner() + 100; }
        int main(void) { return outer(); })");
    const Words words{"run", "main.c", "--cpu", "graviton3",
                      "--cflags='-march=armv8.4-a+sve -mbranch-protection=pac-ret+leaf'"};
    const Run gdb = debug("gdb-multiarch",
                          "break *stop\ncontinue\nprint $z1.d.u\nprint $vg\nprint $p2\nbacktrace\n"
                          "set $z1.d.u[3] = 50\nset $p2[0] = 0\ncontinue\n",
                          words);
    check_says_all(gdb, {"$1 = {1, 2, 3, 4}", "$2 = 4", "$3 = {1, 1, 1, 1}", "[PAC] in main"});
    CHECK_EQ(gdb.status, 155);
    const Run lldb = debug("lldb-19",
                           "breakpoint set --name stop --skip-prologue false\ncontinue\n"
                           "register read z1 --format uint64_t[]\nregister read p2 vg\nbt\n"
                           "register write p2 \"{0 0 0 1}\"\ncontinue\n",
                           words);
    check_says_all(lldb, {"0x0000000000000003 0x0000000000000004}", "p2 = {0x01 0x01 0x01 0x01}",
                          "vg = 0x0000000000000004", "main at main.c:7"});
    CHECK_EQ(lldb.status, 104);
}

TEST_CASE("a finding and a crash stop the debugger") {
    const Workspace workspace;
    const Run gdb = debug("gdb-multiarch", "continue\ninfo line *$pc\ncontinue\nbacktrace\ncontinue\n",
                          Words{"run"} + write_debugged("linux", "str x0, [sp, #-8]\nldr x0, [x0]\n"));
    CHECK_EQ(gdb.status, 86);
    check_says_all(gdb, {"error[below-sp-write]", "Line 6 of \"twice.s\"", "received signal SIGSEGV",
                         "twice () at twice.s:7", "terminated with signal SIGSEGV"});
    debug("lldb-19", "continue\n", Words{"run"} + write_debugged("macos", "mov x19, #0\n"))
        .check_says("stop reason = error[callee-saved-gpr]: twice overwrites x19");
}

TEST_CASE("Ctrl-C stops a loop and a wait") {
    const Workspace workspace;
    const std::string interrupt =
        "until grep -qs 'total 42' all; do sleep 0.05; done; sleep 0.3; kill -INT $(cat pid);";
    const Words words = Words{"run"} + write_debugged("linux");
    check_says_all(
        debug("gdb-multiarch", "set var spins = 1\ncontinue\nset var spins = 0\ncontinue\n", words, interrupt),
        {"received signal SIGINT", "exited normally"});
    std::filesystem::remove("all");
    debug("gdb-multiarch", "continue\nkill\n", words + Words{"--", "waits"}, interrupt)
        .check_says("received signal SIGINT");
}

TEST_CASE("call can be debugged") {
    const Workspace workspace;
    write_debugged("linux");
    const Run run = debug("gdb-multiarch", "print $x0\nset $x0 = 4\ncontinue\n",
                          {"call", "twice.s", "--proto", "'long twice(long n)'", "--", "9"});
    check_says_all(run, {"twice () at twice.s:4", "$1 = 9", "8\n"});
}

TEST_CASE("-g listens on loopback, and survives nonsense and a dropped connection") {
    const Workspace workspace;
    gcc("hello", {in_repository("scripts/workloads/hello.c")});
    write_file("client.py", R"py(import os, random, socket, subprocess
abide = subprocess.Popen([os.environ['ABIDE'], 'hello'], env=os.environ | {'QEMU_GDB': '0'}, stderr=subprocess.PIPE, text=True)
host, port = abide.stderr.readline().split()[-1].split(':')
peer = socket.create_connection((host, int(port)))
replies = peer.makefile('rb')
def ask(payload):
    peer.sendall(b'$%s#%02x' % (payload, sum(payload) % 256))
    reply = b''
    while not reply.endswith(b'#'): reply += replies.read(1) or exit('closed')
    replies.read(2)
    return reply[reply.index(b'$') + 1:-1]
peer.sendall(b'noise$g#00$unfinished')
choices = random.Random(1)
for start in [b'm', b'M', b'p', b'P', b'Z0,', b'z2,', b'Hg', b'T', b'qXfer:auxv:read::', b'vFile:pread:', b'vFile:open:', b'qThreadStopInfo'] * 30:
    ask(start + b''.join(choices.choices([b'0', b'ffffffffffffffff', b'-1', b',', b':', b'x', b'99999999999999999999'], k=choices.randrange(5))))
print(host, ask(b'?')[:3].decode(), ask(b'm0,4').decode(), flush=True)
peer.close(); replies.close()
exit(abide.wait())
)py");
    const Run run = shell("ABIDE=$ABIDE python3 client.py");
    run.check_clean();
    CHECK_EQ(run.output, "127.0.0.1 T05 E0e\nhello\n");
    shell("$ABIDE -g hello hello").check_refused("cannot listen there");
    shell("$ABIDE --debugger false hello").check_refused("without connecting");
}

} // namespace abide::test
