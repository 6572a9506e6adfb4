// Starting and ending threads, and their specific values.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

namespace abide::darwin {
namespace {

struct ThreadAttributes {
    static constexpr int detached = 2;

    std::uint64_t stack_size = 512 * kibibyte;
    int detach_state = 1;
};

struct Keys {
    explicit Keys(Process&) {}
    std::map<std::uint64_t, Address> destructors;
    std::uint64_t last = 0;
};

int create_thread(Process& process, Address* handle, Address given, Word routine, Word argument) {
    AddressSpace& memory = process.memory();
    const auto attributes = given ? memory.read<ThreadAttributes>(given) : ThreadAttributes{};
    const std::uint64_t size =
        Address{std::min(attributes.stack_size, largest_stack)}.rounded_up(darwin_page_size).value;
    const Address guard = memory.find_free(darwin_page_size + size, process.layout.mappings_top, darwin_page_size);
    const AddressRange stack{guard + darwin_page_size, guard + darwin_page_size + size};
    memory.map({guard, stack.start}, {});
    memory.map(stack, read_write, {.reserves_swap = false, .name = "[stack]"});

    Cpu& cpu = process.cpu();
    const CpuState own = cpu.state();
    for (const auto& [reg, value] : std::initializer_list<std::pair<Register, std::uint64_t>>{
             {Register::x0, routine},
             {Register::x1, argument},
             {Register::fp, 0},
             {Register::lr, 0},
             {Register::sp, stack.end.value},
             {Register::pc, process.stubs.address_of("thread_start").value}}) {
        cpu.write(reg, value);
    }
    Thread& thread = process.threads.add();
    cpu.restore(own);
    thread.handle = *handle = process.heap.allocate_zeroed(sizeof(int));
    thread.stack = stack;
    thread.is_detached = attributes.detach_state == ThreadAttributes::detached;
    process.start_time_slices();
    return 0;
}

Task start_thread(Process& process, Address routine, Word argument) {
    const Word result = co_await GuestCall(process, routine, argument);
    co_await GuestCall(process, process.stubs.address_of("pthread_exit"), result);
}

Task end_thread(Process& process, Keys& keys, Word result) {
    constexpr int most_rounds = 4; // A destructor may set a value again.
    Thread& thread = process.thread();
    for (int round = 0; round < most_rounds; ++round) {
        const auto values = std::exchange(thread.specific_values, {});
        for (const auto& [key, value] : values) {
            if (const auto found = keys.destructors.find(key);
                value && found != keys.destructors.end() && found->second) {
                co_await GuestCall(process, found->second, value);
            }
        }
    }
    if (process.threads.count_alive() == 1) {
        co_await GuestCall(process, process.stubs.address_of("exit"), Word{0});
    }
    thread.result = {result};
    thread.has_ended = true;
    if (thread.number != 0) {
        process.memory().unmap({thread.stack.start - darwin_page_size, thread.stack.end});
    }
}

Task join_thread(Process& process, Address handle, Address result) {
    Thread* other = process.threads.find(handle);
    if (other == nullptr || other->is_detached || other->is_awaited || other == &process.thread()) {
        give(process,
             darwin_errno(
                 other == &process.thread()
                     ? EDEADLK
                     : (other == nullptr ? ESRCH : EINVAL))); // NOLINT(readability-avoid-nested-conditional-operator)
        co_return;
    }
    other->is_awaited = true;
    const Until ended(process, {.is_over = [other] { return other->has_ended; }});
    co_await ended;
    other->is_detached = true;
    if (result) {
        process.memory().write(result, other->result);
    }
    give(process, 0);
}

int detach_thread(Process& process, Address handle) {
    Thread* thread = process.threads.find(handle);
    if (thread == nullptr) {
        return ESRCH;
    }
    return thread->is_awaited || std::exchange(thread->is_detached, true) ? EINVAL : 0;
}

int create_key(Keys& keys, std::uint64_t* key, Address destructor) {
    keys.destructors[*key = ++keys.last] = destructor;
    return 0;
}

int yield_thread(Process& process) {
    process.yield();
    return 0;
}

} // namespace

Parts thread_parts() {
    return {{"", "", {}, {function("void thread_start(void *, void *)", start_thread)}},
            {"sched.h", "", {}, {function("int sched_yield(void)", yield_thread)}},
            {"pthread.h",
             R"(#include <sched.h>
#include <time.h>
typedef struct _opaque_pthread_t *pthread_t;
typedef struct { long opaque[8]; } pthread_attr_t;
typedef unsigned long pthread_key_t;
#define PTHREAD_CREATE_JOINABLE 1
#define PTHREAD_CREATE_DETACHED 2
)",
             {},
             {
                 function("int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)",
                          create_thread),
                 function("ABIDE_NORETURN void pthread_exit(void *)", end_thread),
                 function("int pthread_join(pthread_t, void **)", join_thread),
                 function("int pthread_detach(pthread_t)", detach_thread),
                 function("pthread_t pthread_self(void)", [](Process& process) { return process.thread().handle; }),
                 function("int pthread_equal(pthread_t, pthread_t)", [](Word one, Word other) { return one == other; }),
                 function("int pthread_attr_init(pthread_attr_t *)",
                          [](ThreadAttributes* attributes) {
                              *attributes = {};
                              return 0;
                          }),
                 function("int pthread_attr_destroy(pthread_attr_t *)", [] { return 0; }),
                 function("int pthread_attr_setstacksize(pthread_attr_t *, size_t)",
                          [](ThreadAttributes* attributes, std::size_t size) {
                              if (size < darwin_page_size) {
                                  return EINVAL;
                              }
                              attributes->stack_size = size;
                              return 0;
                          }),
                 function("int pthread_attr_setdetachstate(pthread_attr_t *, int)",
                          [](ThreadAttributes* attributes, int state) {
                              attributes->detach_state = state;
                              return 0;
                          }),
                 function("int pthread_key_create(pthread_key_t *, void (*)(void *))", create_key),
                 function("int pthread_key_delete(pthread_key_t)",
                          [](Keys& keys, std::uint64_t key) { return keys.destructors.erase(key) != 0 ? 0 : EINVAL; }),
                 function("void *pthread_getspecific(pthread_key_t)",
                          [](Process& process, std::uint64_t key) { return process.thread().specific_values[key]; }),
                 function("int pthread_setspecific(pthread_key_t, const void *)",
                          [](Process& process, std::uint64_t key, Word value) {
                              process.thread().specific_values[key] = {value};
                              return 0;
                          }),
             }}};
}

} // namespace abide::darwin
