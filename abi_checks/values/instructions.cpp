// What each instruction does to the undefined bits.

#include "abi_checks/values/value_flow.hpp"
#include "emulator/systems/system_call_shape.hpp"
#include <algorithm>

namespace abide {

void ValueFlow::step(const Scene& scene, const Step& next, Address pc, AddressRange bytes) {
    arrive_at(scene, pc);
    next_ = pc + instruction_size;
    const Instruction& instruction = next.instruction;
    if (instruction.flow != Flow::next) {
        return branch(scene, next, pc);
    }
    const bool moves_sp = instruction.writes.contains(Register::sp);
    const auto& sum = instruction.sum;
    const bool by_constant = moves_sp_by_constant(instruction);
    const std::int64_t sp_change = by_constant && sum ? sum->constant : 0;
    if (sp_change < 0) {
        move_sp(sp_.moved(sp_change), pc, true);
    }
    if (moves_sp && !by_constant) {
        for (const Register reg : next.reads& RegisterSet::span(Register::x0, Register::lr) & instruction.reads) {
            use(scene, reg, registers_.outcome_of(next).result != 0 ? address_bits : 0, {Use::Kind::address, pc});
        }
        pending_sp_move_ = pc;
        pending_allocates_ = instruction.reads.contains(Register::sp);
        target_ = std::exchange(next_, {});
    }
    if (follows_secrets()) {
        check_division(scene, instruction, pc);
    }
    if (next.is_interpreted) {
        instruction.memory ? access_interpreted(scene, next, *instruction.memory, pc) : compute_by_trials(next, pc);
    } else {
        instruction.memory ? access_memory(scene, next, pc, bytes) : compute(next, pc);
    }
    if (by_constant && sp_change >= 0) {
        move_sp(sp_.moved(sp_change), pc, false);
    }
}

void ValueFlow::arrive_at(const Scene& scene, Address pc) {
    if (follows_secrets()) {
        if (pc != next_ && pc != target_ && (next_ || target_)) {
            forget_secrets_within_reach();
        }
    } else if (pc != next_ && pc != target_) {
        forget_everything();
        memory_.cover(scene.stack.has_exact_bounds ? scene.stack.bounds : AddressRange{});
        floor_ = sp_ = scene.cpu().read_address(Register::sp);
    } else if (pending_sp_move_) {
        move_sp(scene.cpu().read_address(Register::sp), std::exchange(pending_sp_move_, {}), pending_allocates_);
    }
    expect(pc, {});
}

void ValueFlow::forget_everything() {
    registers_.define_all();
    memory_.define_all();
    undefined_output_.clear();
    last_writes_ = {};
    pointers_ = {Register::sp};
    pending_sp_move_ = {};
    frame_is_exposed_ = true; // A pointer may have been made unseen.
    for (auto activation = activations_.rbegin();
         activation != activations_.rend() && !activation->result_written.empty(); ++activation) {
        activation->result_written.clear();
    }
}

void ValueFlow::forget_exposed_frame() {
    if (frame_is_exposed_) {
        memory_.define({sp_, activations_.empty() ? address_space_end : activations_.back().entry_sp + page_size});
    }
}

void ValueFlow::move_sp(Address sp, Address instruction, bool allocates) {
    constexpr std::uint64_t largest_marked = 256 * kibibyte; // Larger frames would cost too much at each call.
    if (follows_secrets()) {
        return;
    }
    if (sp > sp_) {
        memory_.define({sp_, sp});
    } else if (const Address end = std::min(sp_, floor_); allocates && sp < end && end - sp <= largest_marked) {
        memory_.undefine({sp, end}, {.event = &run_->events.at(Event::Kind::fresh_stack, instruction)});
    }
    floor_ = allocates || sp > sp_ ? std::min(floor_, sp) : sp;
    sp_ = sp;
}

/// A scan of a partly filled buffer finds its first match beyond the part, and then compares that with the length. Bits
/// cannot tell that the position is at least so large, so it counts as defined.
bool ValueFlow::scans_past_data(const Transfer& transfer, const Outcome& outcome) const {
    return transfer.combine == Combine::leading_zeros && outcome.result != 0 &&
           registers_.taint(outcome.blame).event->is_of_stack() &&
           (registers_.bits(outcome.blame) >> (transfer.width - 1) & 1) == 0;
}

void ValueFlow::compute(const Step& next, Address pc) {
    const Transfer& transfer = next.transfer;
    const Outcome outcome = registers_.outcome_of(next);
    const RegisterSet sources = next.passes_pointer & pointers_;
    const bool is_of_result = sources.intersects(result_pointers_ - flags_member);
    registers_.compute(next, pc, scans_past_data(transfer, outcome) ? Outcome{} : outcome);
    note_new_values(next, pc);
    if (sources.empty() || next.instruction.writes.contains(Register::sp)) {
        return;
    }
    frame_is_exposed_ = frame_is_exposed_ || !next.instruction.writes.contains(Register::fp);
    // Another register may hold the distance to a buffer elsewhere, so only a constant keeps a pointer in the frame.
    if (next.passes_pointer == RegisterSet{*sources.begin()} && transfer.width == 64 &&
        transfer.combine != Combine::select && !is_vector(transfer.result) &&
        (next.instruction.sum || transfer.carry_lane != 0 || transfer.combine == Combine::bit_and)) {
        pointers_.add(transfer.result);
        is_of_result ? result_pointers_.add(transfer.result) : result_pointers_.remove(transfer.result);
    }
}

void ValueFlow::use_address(const Scene& scene, const MemoryAccess& access, Address pc) {
    if (registers_.undefined().intersects(RegisterSet{access.base, access.index, access.source, access.count} -
                                          flags_member)) {
        for (const auto& [reg, bits] : address_parts(access)) {
            use(scene, reg, bits, {Use::Kind::address, pc});
        }
    }
}

void ValueFlow::access_memory(const Scene& scene, const Step& next, Address pc, AddressRange bytes) {
    const MemoryAccess& access = next.instruction.memory.value(); // NOLINT(bugprone-unchecked-optional-access)
    const Register base = access.base < Register::sp ? access.base : Register::none;
    use_address(scene, access, pc);
    if (access.writes) {
        store(scene, next, access, pc, bytes);
    }
    // A base that is written back still points where it did, and takes on what is undefined in its step.
    const RegisterSet kept_pointer = next.instruction.loads(base) && std::ranges::count(access.data, base) != 0
                                         ? RegisterSet{}
                                         : pointers_ & RegisterSet{base};
    Undefined stepped;
    if (const Outcome outcome = registers_.outcome_of(next); outcome.result != 0) {
        stepped = {outcome.result, registers_.taint(outcome.blame)};
        stepped.taint.first_reader = stepped.taint.first_reader ? stepped.taint.first_reader : pc;
        stepped.taint.has_moved = true;
    }
    const bool is_from_frame = access.reads && access.index == Register::none &&
                               (pointers_ - (result_pointers_ - flags_member)).contains(access.base);
    load(next, access, pc, bytes);
    if (is_from_frame && is_in_declared_routine(scene) && bytes.start >= activations_.back().entry_sp &&
        sp_ <= activations_.back().entry_sp && scene.stack.bounds.contains(bytes.start) && !scene.frame().sp_replaced) {
        mark_undeclared_arguments(next, pc, bytes);
    }
    pointers_ |= kept_pointer;
    if (stepped.bits != 0) {
        registers_.set(base, stepped);
    }
}

void ValueFlow::load(const Step& next, const MemoryAccess& access, Address pc, AddressRange bytes) {
    const RegisterSet kept = access.elements.keeps_other_lanes && access.reads
                                 ? (next.writes & registers_.undefined()) - RegisterSet{access.base}
                                 : RegisterSet{};
    if (kept.empty() && (!access.reads || !memory_.may_be_undefined(bytes) || memory_.is_defined(bytes))) {
        return note_writes(next, pc);
    }
    registers_.define(next.writes - kept);
    note_new_values(next, pc);
    for (const ByteMove& move : next.moves) {
        const Undefined old = registers_.get(move.reg, ~(low_bits(8U * move.size) << (8 * move.in_register)));
        Undefined loaded = memory_.get({bytes.start + move.in_memory, bytes.start + move.in_memory + move.size});
        if (loaded.bits >> (8 * move.size - 1) != 0) {
            loaded.bits |= low_bits(8U * access.signed_size) & ~low_bits(8U * move.size);
        }
        loaded.taint.has_moved = true;
        registers_.set(move.reg,
                       {old.bits | loaded.bits << (8 * move.in_register), loaded.bits != 0 ? loaded.taint : old.taint});
    }
}

void ValueFlow::store(const Scene& scene, const Step& next, const MemoryAccess& access, Address pc,
                      AddressRange bytes) {
    if (follows_secrets()) {
        memory_.define(bytes);
        return mark_stored(next, pc, bytes);
    }
    if (!activations_.empty() && activations_.back().seen_by_callee != nullptr) {
        check_store(scene, access, pc, bytes);
    }
    frame_is_exposed_ =
        frame_is_exposed_ || (pointers_.contains(Register::fp) && std::ranges::count(access.data, Register::fp) != 0 &&
                              std::ranges::count(access.data, Register::lr) == 0);
    if (!scene.stack.bounds.contains(bytes.start)) {
        if (run_->buffers != nullptr &&
            (!undefined_output_.empty() || next.instruction.reads.intersects(registers_.undefined() - flags_member))) {
            note_output(next, pc, bytes);
        }
        return;
    }
    memory_.define(bytes);
    if (bytes.start < sp_) {
        floor_ = std::min(floor_, bytes.start);
        return;
    }
    // Marks stay only in the routine's own frame, since nobody would remove them elsewhere.
    const Frame& frame = scene.stack.frames()[scene.frame().public_depth];
    if (bytes.end <= frame.entry_sp && next.instruction.reads.intersects(registers_.undefined() - flags_member)) {
        mark_stored(next, pc, bytes);
    }
}

void ValueFlow::mark_stored(const Step& next, Address pc, AddressRange bytes) {
    for_each_stored_part(next, pc, bytes, [&](AddressRange part, const Undefined& value) { memory_.set(part, value); });
}

void ValueFlow::branch(const Scene& scene, const Step& next, Address pc) {
    const Instruction& instruction = next.instruction;
    if (instruction.flow == Flow::trap) {
        return follows_secrets() ? registers_.define(run_->policy.platform.set_by_system_call)
                                 : check_system_call(scene, pc);
    }
    target_ = instruction.target != Register::none ? stripped(scene.cpu().read_address(instruction.target))
                                                   : pc.moved(instruction.distance);
    const bool returns = instruction.flow == Flow::ret ||
                         (instruction.target != Register::none && target_ == scene.frame().return_address);
    // A return that goes astray is for return-address to explain.
    if (const Outcome outcome = registers_.outcome_of(next);
        outcome.result != 0 && (!returns || target_ == scene.frame().return_address)) {
        use(scene, outcome.blame, ~Bits{0},
            {instruction.flow == Flow::conditional ? Use::Kind::branch : Use::Kind::target, pc});
    }
    if (instruction.flow == Flow::conditional) {
        return;
    }
    next_ = {};
    if (follows_secrets()) {
        return note_writes(next, pc);
    }
    if (returns) {
        check_return(scene, pc);
    } else if (instruction.flow == Flow::jump && scene.block.may_get_veneer) {
        cross_veneer(scene.block, target_);
    } else if (instruction.is_call()) {
        note_value_in_link(pc);
    }
    note_writes(next, pc);
}

void ValueFlow::check_system_call(const Scene& scene, Address pc) {
    const Target target = run_->policy.platform.target;
    if (registers_.undefined().intersects(RegisterSet::span(Register::x0, Register::x8) | RegisterSet{Register::x16})) {
        const SystemCallShape shape = shape_of_system_call(scene.cpu(), target);
        // With the other platform's register set, the kernel's side has the better message.
        const Register other = shape.number_register == Register::x8 ? Register::x16 : Register::x8;
        const bool is_foreign = shape.name.empty() && registers_.bits(other) == 0;
        use(scene, shape.number_register, is_foreign ? 0 : low_bits(32),
            {Use::Kind::system_call, pc, "the number of the system call"});
        for (unsigned index = 0; index < shape.sizes.size(); ++index) {
            if (const Bits bits = low_bits(8 * shape.sizes[index]); (registers_.bits(x_register(index)) & bits) != 0) {
                use(scene, x_register(index), bits,
                    {Use::Kind::system_call, pc, text("argument {} of the system call {}", index + 1, shape.name)});
            }
        }
    }
    registers_.define(run_->policy.platform.set_by_system_call);
    forget_exposed_frame();
    undefined_output_.clear();
    if (!activations_.empty()) {
        activations_.back().result_written.clear();
    }
}

void ValueFlow::use(const Scene& scene, Register reg, Bits bits, const Use& how) {
    if (const Undefined found = registers_.get(reg, bits); found.bits != 0) {
        Use through = how;
        through.reg = reg;
        report(scene, found, through);
        registers_.define({set_member(reg)});
    }
}

void ValueFlow::report(const Scene& scene, const Undefined& bits, const Use& how) {
    (follows_secrets() ? report_secret : report_undefined)(scene, bits, how);
    if (!activations_.empty()) {
        activations_.back().has_finding = true;
    }
}

} // namespace abide
