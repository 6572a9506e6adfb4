// Starting and ending threads, and their specific values.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"

namespace abide::darwin {
namespace {

struct ThreadAttributes {
    static constexpr int detached = 2;

    std::uint64_t stack_size = 512 * kibibyte;
    int detach_state = 1;
};

struct Keys {
    explicit Keys(Process&) {}
    std::map<std::uint64_t, Address> destructors; ///< Of the keys that exist. Each may be null.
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

    Thread& thread = process.scheduler.add({stack});
    thread.name.clear();
    thread.registers[Register::x0] = routine;
    thread.registers[Register::x1] = argument;
    thread.registers[Register::fp] = thread.registers[Register::lr] = 0;
    thread.registers[Register::sp] = stack.end.value;
    thread.registers[Register::pc] = process.stubs.address_of("thread_start").value;
    Pthread& pthread = process.add_pthread(thread);
    pthread.is_detached = attributes.detach_state == ThreadAttributes::detached;
    *handle = pthread.handle;
    process.start_time_slices();
    return 0;
}

Task start_thread(Process& process, Address routine, Word argument) {
    const Word result = co_await GuestCall(process, routine, argument);
    co_await GuestCall(process, process.stubs.address_of("pthread_exit"), result);
}

void forget_thread(Process& process, Address handle) {
    process.pthreads.erase(handle);
    process.heap.release(handle);
}

Task end_thread(Process& process, Keys& keys, Word result) {
    constexpr int most_rounds = 4; // A destructor may set a value again.
    AddressSpace& memory = process.memory();
    Pthread& self = process.pthread();
    for (int round = 0; round < most_rounds; ++round) {
        while (!self.destructors.empty()) {
            const auto [destructor, variable] = self.destructors.back();
            self.destructors.pop_back();
            co_await GuestCall(process, destructor, variable);
        }
        const auto destructors = keys.destructors;
        for (const auto& [key, destructor] : destructors) {
            if (const auto value = memory.read<Address>(self.slot(key)); value && destructor) {
                memory.write(self.slot(key), Address{});
                co_await GuestCall(process, destructor, value);
            }
        }
    }
    if (process.is_alone()) {
        co_await GuestCall(process, process.stubs.address_of("exit"), Word{0});
    }
    if (const Thread& thread = process.thread(); thread.number != 0) {
        memory.unmap({thread.stack.range.start - darwin_page_size, thread.stack.range.end});
    }
    for (const auto& [module, copy] : self.variables) {
        process.heap.release(copy.rounded_down(page_size));
    }
    self.result = {result};
    self.thread = nullptr;
    process.scheduler.wake_futex(self.handle, 1);
    process.end_thread();
    if (self.is_detached) {
        forget_thread(process, self.handle);
    }
}

/// The errno for a thread that can be neither joined nor detached.
int refusal_to_join(Process& process, Address handle) {
    const auto other = process.pthreads.find(handle);
    if (other == process.pthreads.end()) {
        return ESRCH;
    }
    return other->second.is_detached || other->second.is_awaited ? EINVAL : 0;
}

Task join_thread(Process& process, Address handle, Address result) {
    if (const int error = handle == process.pthread().handle ? EDEADLK : refusal_to_join(process, handle)) {
        give(process, darwin_errno(error));
        co_return;
    }
    process.pthreads.at(handle).is_awaited = true;
    while (process.pthreads.contains(handle) && process.pthreads.at(handle).thread != nullptr) {
        co_await Waking(process, handle, true);
    }
    if (result) {
        process.memory().write(result, process.pthreads[handle].result);
    }
    forget_thread(process, handle);
    give(process, 0);
}

int detach_thread(Process& process, Address handle) {
    const int error = refusal_to_join(process, handle);
    if (error == 0 && process.pthreads.at(handle).thread == nullptr) {
        forget_thread(process, handle);
    } else if (error == 0) {
        process.pthreads.at(handle).is_detached = true;
    }
    return error;
}

int create_key(Process& process, Keys& keys, std::uint64_t* key, Address destructor) {
    for (*key = Pthread::first_key; *key < Pthread::slot_count; ++*key) {
        if (keys.destructors.emplace(*key, destructor).second) {
            for (const auto& [handle, pthread] : process.pthreads) {
                process.memory().write(pthread.slot(*key), Address{});
            }
            return 0;
        }
    }
    return darwin_errno(EAGAIN);
}

Word get_specific(Process& process, std::uint64_t key) {
    return key < Pthread::slot_count ? process.memory().read<Word>(process.pthread().slot(key)) : 0;
}

int set_specific(Process& process, Keys& keys, std::uint64_t key, Word value) {
    if (!keys.destructors.contains(key)) {
        return EINVAL;
    }
    process.memory().write(process.pthread().slot(key), value);
    return 0;
}

int yield_thread(Process& process) {
    process.scheduler.yield();
    return 0;
}

/// Throws ESRCH unless it is alive.
Thread& thread_named(Process& process, Address handle) {
    const auto found = process.pthreads.find(handle);
    if (found == process.pthreads.end() || found->second.thread == nullptr) {
        fail_with(ESRCH);
    }
    return *found->second.thread;
}

void signal_thread(Process& process, Address handle, int number) {
    Thread& receiver = thread_named(process, handle);
    if (number != 0) {
        post_signal(process, &receiver, own_signal(host_signal(number), &receiver));
    }
}

void name_thread(Process& process, const char* name) {
    constexpr std::size_t longest = 63;
    if (std::strlen(name) > longest) {
        fail_with(ENAMETOOLONG);
    }
    process.thread().name = name;
}

} // namespace

Parts thread_parts() {
    return {
        {"", "", {}, {function("void thread_start(void *, void *)", start_thread)}},
        {"sched.h", "", {}, {function("int sched_yield(void)", yield_thread)}},
        {"pthread.h",
         R"(#include <sched.h>
#include <time.h>
typedef struct _opaque_pthread_t *pthread_t;
typedef struct { long opaque[8]; } pthread_attr_t;
typedef unsigned long pthread_key_t;
#define PTHREAD_CREATE_JOINABLE 1
#define PTHREAD_CREATE_DETACHED 2
#define PTHREAD_SCOPE_SYSTEM 1
#define PTHREAD_STACK_MIN 16384
)",
         {},
         {
             function("int pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *)",
                      create_thread),
             function("ABIDE_NORETURN void pthread_exit(void *)", end_thread),
             function("int pthread_join(pthread_t, void **)", join_thread),
             function("int pthread_detach(pthread_t)", detach_thread),
             function("pthread_t pthread_self(void)", [](Process& process) { return process.pthread().handle; }),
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
             function("int pthread_attr_getstacksize(const pthread_attr_t *, size_t *)",
                      [](AddressSpace& memory, Address attributes, std::size_t* size) {
                          *size = memory.read<ThreadAttributes>(attributes).stack_size;
                      })
                 .returning_errno(),
             function("int pthread_attr_getdetachstate(const pthread_attr_t *, int *)",
                      [](AddressSpace& memory, Address attributes, int* state) {
                          *state = memory.read<ThreadAttributes>(attributes).detach_state;
                      })
                 .returning_errno(),
             function("int pthread_attr_setscope(pthread_attr_t *, int)",
                      [](Word, int scope) { return scope == 1 ? 0 : darwin_errno(ENOTSUP); }),
             function("int pthread_kill(pthread_t, int)", signal_thread).returning_errno(),
             function("int pthread_main_np(void)",
                      [](Process& process) { return process.thread().id == process.host.process_id(); }),
             function("int pthread_threadid_np(pthread_t, uint64_t *)",
                      [](Process& process, Address handle, std::int64_t* id) {
                          *id = (handle ? thread_named(process, handle) : process.thread()).id;
                      })
                 .returning_errno(),
             function("int pthread_setname_np(const char *)", name_thread).returning_errno(),
             function("int pthread_getname_np(pthread_t, char *, size_t)",
                      [](Process& process, Address handle, Address buffer, std::size_t size) {
                          put_string(process.memory(), buffer, thread_named(process, handle).name, size);
                      })
                 .returning_errno(),
             function("void *pthread_get_stackaddr_np(pthread_t)",
                      [](Process& process, Address handle) { return thread_named(process, handle).stack.range.end; }),
             function(
                 "size_t pthread_get_stacksize_np(pthread_t)",
                 [](Process& process, Address handle) { return thread_named(process, handle).stack.range.size(); }),
             function("void pthread_yield_np(void)", yield_thread),
             function("int pthread_key_create(pthread_key_t *, void (*)(void *))", create_key),
             function("int pthread_key_delete(pthread_key_t)",
                      [](Keys& keys, std::uint64_t key) { return keys.destructors.erase(key) != 0 ? 0 : EINVAL; }),
             function("void *pthread_getspecific(pthread_key_t)", get_specific),
             function("int pthread_setspecific(pthread_key_t, const void *)", set_specific),
         }}};
}

} // namespace abide::darwin
