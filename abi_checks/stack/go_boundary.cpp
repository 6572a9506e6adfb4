// cgo: calls from Go to C, and from C back to Go.
#include "abi_checks/stack/call_tracker.hpp"
#include <algorithm>

namespace abide {
namespace {

bool is_go_code(const Machine& machine, Address address) {
    const Module* module = machine.modules.at(address);
    return module != nullptr && module->go_table_for(address) != nullptr;
}

} // namespace

void CallTracker::enter_go(const Block& block) {
    go_block_ = block.start;
    if (std::exchange(in_go_, true)) {
        return;
    }
    const Address link = cpu_->read_address(Register::lr);
    const Address sp = cpu_->read_address(Register::sp);
    if (stack_->depth() > 0 && block.start == stack_->top().return_address) {
        step(block);
    } else if (current_ != before_start_.get() && !is_go_code(run_->machine, link)) {
        if (current_->irregular) {
            follow_irregular(*current_, std::exchange(sp_, sp));
        }
        stack_->top().written.add(Register::lr);
        // A panic leaves a callback without returning.
        std::erase_if(go_callbacks_, [&](const GoCallback& each) { return each.sp <= sp; });
        go_callbacks_.push_back({link, sp, std::move(stacks_), std::move(values_)});
    }
    if (!go_flow_) {
        go_flow_ = std::make_unique<GoFlow>(*run_, *coverage_);
    }
    stacks_ = std::make_unique<StackSet>(AddressRange{}, block);
    stack_ = &stacks_->current();
    values_.reset();
    current_ = &seam;
}

void CallTracker::leave_go(const Block& block) {
    in_go_ = false;
    sp_ = cpu_->read_address(Register::sp);
    if (const auto callback = std::ranges::find_if(
            go_callbacks_,
            [&](const GoCallback& each) { return each.return_address == block.start && each.sp == sp_; });
        callback != go_callbacks_.end()) {
        stacks_ = std::move(callback->stacks);
        values_ = std::move(callback->values);
        go_callbacks_.erase(callback, go_callbacks_.end());
        stack_ = &stacks_->current();
        if (stack_->top().return_address == block.start && stack_->top().entry_sp == sp_) {
            values_.reset();
            stack_->pop(); // It was a tail call.
        }
        return;
    }
    const Mapping* memory = run_->machine.memory.find(sp_ - 1);
    stacks_ = std::make_unique<StackSet>(memory != nullptr ? memory->range : AddressRange{}, block);
    stack_ = &stacks_->current();
    if (const Address link = cpu_->read_address(Register::lr); is_go_code(run_->machine, link)) {
        *before_start_ = {.start = link - instruction_size, .size = instruction_size, .origin = {.trusted = true}};
        stack_->push(link, sp_, *before_start_, block);
        begin_activation(*before_start_, block, block.origin.trusted ? CallClass::private_call : CallClass::public_call,
                         TraceEvent::Kind::call);
    }
}

} // namespace abide
