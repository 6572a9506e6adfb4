#include "abi_checks/inline/malloc_notices.hpp"

namespace abide {

void MallocNotices::attach(x64::Assembler& assembler, const std::uint8_t* notify) {
    as_ = &assembler;
    shared_ = &assembler.allocate<Shared>();
    notify_ = notify;
    notify_of_return_ = assembler.here();
    assembler.call_code(notify);
    assembler.jmp(assembler.at(shared_->after_return));
}

void MallocNotices::emit_entry(const Block& block) {
    as_->mov(as_->at(shared_->entry), block.number);
    as_->call_code(notify_);
}

void MallocNotices::on_notice(const Scene& scene, std::byte* stack_pointer, const FrameRecord* first) {
    if (shared_->entry == 0) {
        shared_->after_return = returns_.back().host_return;
        calls_->on_arrival(scene.context, returns_.back().return_address);
        return returns_.pop_back();
    }
    const Address entry = blocks_->numbered(std::exchange(shared_->entry, 0)).start;
    auto* record = reinterpret_cast<FrameRecord*>(stack_pointer);
    if (record == first) {
        return calls_->on_entry(scene.context, entry, users_call(scene)); // Its return always leaves generated code.
    }
    const Block* left_by = record->left_by != 0 ? &blocks_->numbered(record->left_by) : nullptr;
    calls_->on_entry(scene.context, entry, users_call(blocks_->numbered(record[1].last_call), left_by));
    if (!calls_->is_free(entry) && record->call.host_return != notify_of_return_) {
        returns_.push_back(record->call);
        record->call.host_return = notify_of_return_;
    }
}

} // namespace abide
