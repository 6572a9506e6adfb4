#include "abi_checks/state/stack_set.hpp"

namespace abide {

bool StackSet::resume(Address sp, Address left_at) {
    // The nearest stack below is the one, unless finished coroutines lie between.
    constexpr int most_candidates = 8;
    auto candidate = suspended_.upper_bound(sp);
    for (int tried = 0; tried < most_candidates && candidate != suspended_.begin(); ++tried) {
        --candidate;
        if (candidate->first == sp || candidate->second->find(sp) != 0) {
            change_to(std::move(suspended_.extract(candidate).mapped()), left_at);
            while (stacks_are_shared_ && !current_->primary && current_->depth() > 0) {
                current_->pop();
            }
            return true;
        }
    }
    return false;
}

void StackSet::start(AddressRange memory, const Block& entry, Address left_at) {
    change_to(std::make_unique<ShadowStack>(memory, false, entry), left_at);
}

void StackSet::change_to(std::unique_ptr<ShadowStack> next, Address left_at) {
    std::swap(current_, next);
    if (next->primary || next->depth() > 0) {
        const bool is_new = suspended_.insert_or_assign(left_at, std::move(next)).second;
        stacks_are_shared_ = stacks_are_shared_ || !is_new;
    }
}

} // namespace abide
