#pragma once

#include "abi_checks/state/shadow_stack.hpp"

#include <map>
#include <memory>

namespace abide {

/// The shadow stacks of one thread: the one in use, and those of the coroutines that it has left.
///
/// A coroutine's stack can lie anywhere, even inside another stack, so stacks are told apart not by their memory but
/// by sp: a context is resumed at the sp at which it stopped, or at the sp of one of its open calls.
class StackSet {
public:
    StackSet(AddressRange memory, const Block& entry) : current_(std::make_unique<ShadowStack>(memory, true, entry)) {}

    [[nodiscard]] ShadowStack& current() const { return *current_; }

    /// Changes to the suspended stack that `sp` belongs to, if there is one. `left_at` is the sp that is left behind.
    bool resume(Address sp, Address left_at);
    void start(AddressRange memory, const Block& entry, Address left_at);

private:
    void change_to(std::unique_ptr<ShadowStack> next, Address left_at);

    std::unique_ptr<ShadowStack> current_;
    std::map<Address, std::unique_ptr<ShadowStack>> suspended_;
    /// Two coroutines have stopped at the same sp, as when they copy one stack in and out. Then nothing tells whose
    /// calls a shadow stack holds, and they are forgotten.
    bool stacks_are_shared_ = false;
};

} // namespace abide
