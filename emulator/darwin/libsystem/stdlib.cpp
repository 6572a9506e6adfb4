// Sorting and searching, which call back into the guest, and the environment.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

int order_from(std::uint64_t result) {
    return static_cast<int>(result);
}

/// A merge sort. As in Apple's qsort, the comparison sees only elements that lie in the array.
Task sort_array(Process& process, Address base, std::size_t count, std::size_t size, Address compare,
                std::optional<Word> context) {
    std::size_t total = 0;
    static_cast<void>(
        process.memory().writable_bytes(base, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total));
    std::vector<Address> order;
    for (std::size_t offset = 0; offset < total; offset += size) {
        order.push_back(base + offset);
    }
    std::vector<Address> merged(order.size());
    for (std::size_t run = 1; run < order.size(); run *= 2, order.swap(merged)) {
        for (std::size_t start = 0; start < count; start += 2 * run) {
            const std::size_t middle = std::min(start + run, count);
            const std::size_t end = std::min(middle + run, count);
            for (std::size_t left = start, right = middle, next = start; next < end; ++next) {
                bool takes_left = right == end;
                if (left < middle && right < end) {
                    const GuestCall call = context ? GuestCall(process, compare, *context, order[left], order[right])
                                                   : GuestCall(process, compare, order[left], order[right]);
                    takes_left = order_from(co_await call) <= 0;
                }
                merged[next] = order[takes_left ? left++ : right++];
            }
        }
    }
    std::vector<std::byte> sorted;
    for (const Address element : order) {
        std::ranges::copy(process.memory().bytes(element, size), std::back_inserter(sorted));
    }
    process.memory().write_bytes(base, sorted);
    process.memory().note_work(total);
}

Task search_array(Process& process, Word key, Address base, std::size_t count, std::size_t size, Address compare) {
    while (count > 0) {
        const Address middle = base + count / 2 * size;
        const int order = order_from(co_await GuestCall(process, compare, key, middle));
        if (order == 0) {
            give(process, middle);
            co_return;
        }
        base = order > 0 ? middle + size : base;
        count = (order > 0 ? count - 1 : count) / 2;
    }
    give(process, Address{});
}

struct TreeNode {
    Word key;
    Address lower;
    Address higher;
};

template <bool Inserts>
Task search_tree(Process& process, Word key, Address link, Address compare) {
    AddressSpace& memory = process.memory();
    for (Address node; (node = memory.read<Address>(link));) {
        const int order = order_from(co_await GuestCall(process, compare, key, memory.read<Word>(node)));
        if (order == 0) {
            give(process, node);
            co_return;
        }
        link = node + (order < 0 ? offsetof(TreeNode, lower) : offsetof(TreeNode, higher));
    }
    if constexpr (Inserts) {
        memory.write(link, process.heap.allocate(sizeof(TreeNode)));
        memory.write(memory.read<Address>(link), TreeNode{key});
    }
    give(process, memory.read<Address>(link));
}

/// The list is read from `environ` each time, since a program may replace it.
class Environment {
public:
    explicit Environment(Process& process) : process_(&process), variable_(process.stubs.address_of("environ")) {}

    [[nodiscard]] Address variable() const { return variable_; }

    [[nodiscard]] Address value_of(std::string_view name) const {
        const auto all = entries();
        const auto found = std::ranges::find_if(all, [&](Address entry) { return name_in(entry) == name; });
        return found != all.end() ? *found + name.size() + 1 : Address{};
    }

    /// A null entry removes the name.
    int replace(std::string_view name, Address entry) {
        if (name.empty() || name.find('=') != std::string_view::npos) {
            fail_with(EINVAL);
        }
        auto all = entries();
        std::erase_if(all, [&](Address old) { return name_in(old) == name; });
        all.insert(all.end(), {entry, Address{}});
        const Address list = process_->heap.allocate(all.size() * sizeof(Address));
        process_->memory().write_bytes(list, std::as_bytes(std::span(all)));
        process_->memory().write(variable_, list);
        process_->heap.release(std::exchange(own_list_, list));
        if (name == "TZ") { // The host's functions of time look there.
            entry ? setenv("TZ", process_->memory().c_string(value_of(name)), 1) : unsetenv("TZ");
        }
        return 0;
    }

    [[nodiscard]] std::string_view name_in(Address entry) const {
        const std::string_view whole = process_->memory().c_string(entry);
        const auto end = whole.find('=');
        return whole.substr(0, end == std::string_view::npos ? 0 : end);
    }

private:
    [[nodiscard]] std::vector<Address> entries() const {
        std::vector<Address> all;
        const AddressSpace& memory = process_->memory();
        for (auto next = memory.read<Address>(variable_); next && memory.read<Address>(next);
             next = next + sizeof(Address)) {
            all.push_back(memory.read<Address>(next));
        }
        return all;
    }

    Process* process_;
    Address variable_;
    Address own_list_;
};

int set_variable(Process& process, Environment& environment, const char* name, const char* value, int overwrites) {
    return overwrites == 0 && environment.value_of(name)
               ? 0
               : environment.replace(name, process.constant(text("{}={}", name, value)));
}

} // namespace

Parts stdlib_parts() {
    return {
        {"stdlib.h",
         "",
         {},
         {
             function("void qsort(void *, size_t, size_t, int (*)(const void *, const void *))",
                      [](Process& process, Address base, std::size_t count, std::size_t size, Address compare) {
                          return sort_array(process, base, count, size, compare, std::nullopt);
                      }),
             function("void qsort_r(void *, size_t, size_t, void *, int (*)(void *, const void *, const void *))",
                      [](Process& process, Address base, std::size_t count, std::size_t size, Word context,
                         Address compare) { return sort_array(process, base, count, size, compare, context); }),
             function("void *bsearch(const void *, const void *, size_t, size_t, int (*)(const void *, const void *))",
                      search_array),
             function("char *getenv(const char *)",
                      [](Environment& environment, const char* name) { return environment.value_of(name); }),
             function("int setenv(const char *, const char *, int)", set_variable),
             function("int unsetenv(const char *)",
                      [](Environment& environment, const char* name) { return environment.replace(name, {}); }),
             function("int putenv(char *)",
                      [](Environment& environment, Address entry) {
                          return environment.replace(environment.name_in(entry), entry);
                      }),
         }},
        {"search.h",
         "",
         {},
         {
             function("void *tsearch(const void *, void **, int (*)(const void *, const void *))", search_tree<true>),
             function("void *tfind(const void *, void *const *, int (*)(const void *, const void *))",
                      search_tree<false>),
         }},
        {"crt_externs.h",
         "",
         {},
         {
             variable("char **environ"),
             variable("int NXArgc"),
             variable("char **NXArgv"),
             function("int *_NSGetArgc(void)", [](Process& process) { return process.stubs.address_of("NXArgc"); }),
             function("char ***_NSGetArgv(void)", [](Process& process) { return process.stubs.address_of("NXArgv"); }),
             function("char ***_NSGetEnviron(void)", [](Environment& environment) { return environment.variable(); }),
         }}};
}

} // namespace abide::darwin
