// What start-up, the end of a program and the compiler need.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"
#include "emulator/darwin/streams.hpp"
#include <unistd.h>

namespace abide::darwin {
namespace {

struct ExitHandlers {
    explicit ExitHandlers(Process&) {}
    std::vector<std::pair<Address, Word>> calls;
};

/// The stack is as the kernel left it.
Task start(Process& process, ExitHandlers& handlers, Streams& streams) {
    AddressSpace& memory = process.memory();
    const Address sp = process.cpu().read_address(Register::sp);
    const auto count = memory.read<std::uint64_t>(sp);
    const Address arguments = sp + sizeof count;
    const Address environment = arguments + (count + 1) * sizeof(Address);
    const Address apple = environment + (process.options.environment.size() + 1) * sizeof(Address);

    memory.write(process.stubs.address_of("__stack_chk_guard"), process.entropy.next());
    memory.write(process.stubs.address_of("NXArgc"), count);
    memory.write(process.stubs.address_of("NXArgv"), arguments);
    for (const HeaderPart& part : libsystem().parts) {
        if (part.initialize != nullptr) {
            part.initialize(process);
        }
    }
    streams.open_standard();
    for (const Address terminator : process.dyld.terminators()) {
        handlers.calls.emplace_back(terminator, 0);
    }
    for (const Address initializer : process.dyld.initializers()) {
        co_await GuestCall(process, initializer, count, arguments, environment, apple);
    }
    const LinkedImage& program = process.dyld.program();
    const std::uint64_t status = co_await GuestCall(process, program.module->slid(program.image->linkage().main), count,
                                                    arguments, environment, apple);
    co_await GuestCall(process, process.stubs.address_of("exit"), status);
}

void exit_at_once(Process& process, int status) {
    process.ending = {.kind = Ending::Kind::exited, .code = static_cast<std::uint8_t>(status)};
}

Task exit_in_order(Process& process, ExitHandlers& handlers, Streams& streams, int status) {
    // The thread's own variables go first.
    std::ranges::copy(std::exchange(process.pthread().destructors, {}), std::back_inserter(handlers.calls));
    while (!handlers.calls.empty()) {
        const auto [handler, argument] = handlers.calls.back();
        handlers.calls.pop_back();
        co_await GuestCall(process, handler, argument);
    }
    streams.flush_all();
    if (!process.cpu().is_halted()) {
        exit_at_once(process, status);
    }
}

int add_exit_handler(ExitHandlers& handlers, Address handler, Word argument) {
    handlers.calls.emplace_back(handler, argument);
    return 0;
}

/// Unlike glibc's, Apple's abort writes out what is buffered. A handler gets one chance to leave by longjmp.
Task abort_program(Process& process, Streams& streams) {
    streams.flush_all();
    if (action_for(process, SIGABRT).is_caught()) {
        change_blocked(process, SIG_UNBLOCK, signal_bit(SIGABRT));
        post_signal(process, &process.thread(), own_signal(SIGABRT, &process.thread()));
        co_await Waking(process, {}, false);
        streams.flush_all();
    }
    throw Abort{};
}

Task fail_assertion(Process& process, Streams& streams, Address routine, const char* file, int line, const char* test) {
    std::fputs(text("Assertion failed: ({}), {}file {}, line {}.\n", test,
                    routine ? text("function {}, ", process.memory().c_string(routine)) : "", file, line)
                   .c_str(),
               streams.standard(STDERR_FILENO));
    return abort_program(process, streams);
}

/// The compiler expects every register but x0 to survive this.
Address thread_variable(Process& process, Address descriptor) {
    const LinkedImage* owner = process.dyld.image_at(descriptor);
    if (owner == nullptr) {
        throw BadPointer(descriptor, Access::read);
    }
    Address& copy = process.pthread().variables[owner->module];
    if (!copy) {
        // It keeps its place in a page, and so its alignment.
        const AddressRange original = owner->module->slid(owner->image->linkage().thread_data);
        const std::uint64_t lead = original.start.value % page_size;
        copy = process.heap.allocate(lead + original.size(), page_size) + lead;
        process.memory().write_bytes(copy, process.memory().bytes(original.start, original.size()));
    }
    return copy + process.memory().read<std::uint64_t>(descriptor + 2 * sizeof(Address));
}

Address program_name(Process& process) {
    return process.constant(Path(process.options.arguments.front()).filename());
}

} // namespace

Parts runtime_parts() {
    return {
        {"",
         "",
         {},
         {
             function("void start(void)", start),
             function("void _sigtramp(void)", pop_signal_frame),
             function("void ___chkstk_darwin(void)", [] {}),
             function("void __chkstk_darwin(void)", [] {}),
             function("void *_tlv_bootstrap(void *)", thread_variable),
             function("void _tlv_atexit(void *, void *)",
                      [](Process& process, Address destructor, Word variable) {
                          process.pthread().destructors.emplace_back(destructor, variable);
                      }),
             // Go's runtime calls these two only to have Apple's libraries set themselves up before a fork.
             function("int notify_is_valid_token(int)", [] { return 0; }),
             function("void *xpc_date_create_from_current(void)",
                      [](Process& process) { return process.constant("date"); }),
             function("int __cxa_atexit(void *, void *, void *)", add_exit_handler),
             function("void __stack_chk_fail(void)",
                      [] { throw Abort{"a buffer on the stack has overflowed, and hit the guard value"}; }),
             variable("long __stack_chk_guard"),
         }},
        {"stdlib.h",
         "#define EXIT_SUCCESS 0\n#define EXIT_FAILURE 1\n",
         {},
         {
             function("ABIDE_NORETURN void exit(int)", exit_in_order),
             function("ABIDE_NORETURN void _Exit(int)", exit_at_once),
             function("ABIDE_NORETURN void abort(void)", abort_program),
             function("int atexit(void (*)(void))",
                      [](ExitHandlers& handlers, Address handler) { return add_exit_handler(handlers, handler, 0); }),
             function("const char *getprogname(void)", program_name),
         }},
        {"unistd.h", "", {}, {function("ABIDE_NORETURN void _exit(int)", exit_at_once)}},
        {"errno.h",
         "#define errno (*__error())\n",
         {error_numbers()},
         {
             function("int *__error(void)", [](Process& process) { return process.pthread().errno_place(); }),
         }},
        {"assert.h",
         R"(#undef assert
#ifdef NDEBUG
#define assert(test) ((void)0)
#else
#define assert(test) ((test) ? (void)0 : __assert_rtn(__func__, __FILE_NAME__, __LINE__, #test))
#endif
#if !defined __cplusplus && __STDC_VERSION__ < 202311L
#define static_assert _Static_assert
#endif
)",
         {},
         {function("ABIDE_NORETURN void __assert_rtn(const char *, const char *, int, const char *)", fail_assertion)}},
    };
}

} // namespace abide::darwin
