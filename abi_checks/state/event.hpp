#pragma once

#include "abi_checks/placement/signatures.hpp"
#include "support/recent.hpp"

#include <unordered_map>

namespace abide {

/// Something that leaves values undefined. There is one for each place in the code, however often it happens.
struct Event {
    enum class Kind : std::uint8_t {
        entry, ///< What was not passed to a routine.
        narrow_argument,
        call,       ///< What a callee need not preserve.
        lucky_call, ///< The same, for a routine of the program's own that in fact did preserve it.
        narrow_result,
        veneer,
        fresh_stack,
        past_arguments, ///< A load from above the stack arguments that the prototype declares.
        secret,         ///< Not undefined, but followed in the same way. See secrets.cpp.
    };

    Kind kind = Kind::entry;
    Address place; ///< The entry, the branch, the instruction that lowered sp, or the load.
    Address callee;
    const Signature* signature = nullptr;
    std::size_t parameter = 0;
    std::uint64_t stack_offset = 0;   ///< Of the load, from sp at the call.
    std::vector<Address> last_writes; ///< For each register, what the caller had set it with, the last time.
    std::string secret;               ///< The argument's name.

    [[nodiscard]] bool is_of_stack() const { return kind == Kind::fresh_stack || kind == Kind::past_arguments; }
};

/// What all threads share of the tracking of undefined values.
class Events {
public:
    Event& at(Event::Kind kind, Address place, std::size_t parameter = 0) {
        const std::uint64_t key = place.value << 24 | parameter << 4 | static_cast<std::uint64_t>(kind);
        return recent_.find(key, [&]() -> Event& {
            return all_.try_emplace(key, Event{.kind = kind, .place = place, .parameter = parameter}).first->second;
        });
    }

private:
    std::unordered_map<std::uint64_t, Event> all_;
    RecentAnswers<Event, 1024> recent_;
};

} // namespace abide
