// What a call and a return leave undefined.

#include "abi_checks/values/value_flow.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr RegisterSet argument_set =
    RegisterSet::span(Register::x0, Register::x8) | RegisterSet::span(Register::v0, v_register(7));
constexpr RegisterSet temporaries =
    RegisterSet::span(x_register(9), Register::x17) | RegisterSet::span(v_register(16), v_register(31));
constexpr RegisterSet possible_results =
    RegisterSet{Register::x0, Register::x1} | RegisterSet::span(Register::v0, v_register(3));
constexpr RegisterSet veneer_scratch{Register::x16, Register::x17, set_member(Register::nzcv)};

/// The start-up code makes no more calls than this on its way to main.
constexpr std::size_t start_up_depth = 4;

/// Of a register that holds the piece.
Bits unused_bits(const Place& place, const Piece& piece) {
    return ShadowRegisters::whole(piece.reg) &
           ~low_bits(place.is_extended ? 32 : static_cast<unsigned>(8 * piece.size));
}

/// x0 points at the descriptor, whose first word is the function. That function preserves nearly everything.
bool is_through_tls_descriptor(const Scene& scene, const Block& caller, const Block& callee) {
    return caller.exit == Flow::indirect_call && callee.origin.module != caller.origin.module &&
           callee.origin.author != Author::person &&
           scene.memory().try_read<Address>(scene.cpu().read_address(Register::x0)) == callee.start;
}

/// The registers in which another routine of the same file may leave something for its caller, whatever its prototype.
RegisterSet may_hand_back(const Scene& scene, const Block& caller, const Signature* signature, RegisterSet unused) {
    const Block& callee = *scene.frame().entry;
    if (signature == nullptr || scene.inquiry.policy.strict || caller.origin.module != callee.origin.module ||
        caller.origin.unit != callee.origin.unit || scene.stack.frames()[scene.stack.depth() - 1].entry == &callee) {
        return {};
    }
    for (const Place& place : signature->layout.arguments) {
        for (const Piece& piece : place.pieces) {
            unused.add(piece.reg);
        }
    }
    return unused;
}

/// Whether both sides have to expect the standard convention, and no more, of each other.
bool is_exported(const Scene& scene, const Block& caller, const Block& callee, const Signature* signature) {
    const Origin& from = caller.origin;
    const Origin& to = callee.origin;
    if (scene.frame().call_class != CallClass::public_call || is_through_tls_descriptor(scene, caller, callee)) {
        return false;
    }
    const bool from_other_code = from.trusted || from.author == Author::compiler;
    if (signature != nullptr || (from.module != to.module && from.module != nullptr && to.module != nullptr) ||
        from_other_code) {
        return true;
    }
    if (from.author != Author::person) {
        return false;
    }
    const bool crosses_objects = to.unit != from.unit && to.unit != 0 && from.unit != 0;
    return scene.inquiry.policy.strict || to.author == Author::compiler ||
           (to.is_global && (crosses_objects || to.author != Author::person));
}

bool is_main(const Block& entry) {
    const Module* module = entry.origin.module;
    const Symbol* symbol = module != nullptr ? module->image->symbols().at(module->unslid(entry.start)) : nullptr;
    return symbol != nullptr && symbol->name == "main";
}

} // namespace

ValueFlow::Activation* ValueFlow::current(const Scene& scene) {
    const bool matches = !activations_.empty() && activations_.back().stack == &scene.stack &&
                         activations_.back().depth == scene.frame().depth &&
                         activations_.back().entry_sp == scene.frame().entry_sp;
    return matches ? &activations_.back() : nullptr;
}

/// Calls that a non-local exit or a change of stack has left behind.
void ValueFlow::drop_finished(const Scene& scene, bool keeps_top) {
    while (!activations_.empty() && (!keeps_top || current(scene) == nullptr) &&
           (activations_.back().stack != &scene.stack || activations_.back().depth >= scene.frame().depth)) {
        kept_.resize(activations_.back().first_kept);
        activations_.pop_back();
        forget_everything();
    }
}

bool ValueFlow::on_call(const Scene& scene, const Block& caller, bool is_tail_call) {
    const Block& callee = *scene.frame().entry;
    drop_finished(scene, is_tail_call);
    const bool caller_is_watched = caller.origin.tracks_values && target_;
    const Signature* signature =
        scene.frame().call_class == CallClass::public_call ? inquiry_->signatures.of_call(caller, callee) : nullptr;
    const bool exported = is_exported(scene, caller, callee, signature);
    const bool is_watched_call = caller_is_watched && !is_tail_call;
    const bool is_by_hand = caller_is_watched && caller.origin.author == Author::person;
    if (!exported && (!is_by_hand || !callee.origin.is_global || is_tail_call)) {
        if (is_watched_call && caller.may_get_veneer) {
            cross_veneer(caller.last_instruction(), callee.start);
        }
        return is_tail_call && current(scene) != nullptr;
    }
    if (is_by_hand && signature != nullptr) {
        check_arguments(scene, caller, *signature, is_tail_call);
    }
    if (caller_is_watched) {
        forget_exposed_frame();
    }
    if (!callee.origin.tracks_values && !activations_.empty()) {
        activations_.back().result_written.clear();
    }
    if (!is_tail_call || current(scene) == nullptr) {
        Activation& added =
            activations_.emplace_back(Activation{&scene.stack, scene.frame().depth, scene.frame().entry_sp, exported});
        added.first_kept = kept_.size();
        added.callee = &callee;
        added.seen_by_caller = signature;
        added.callers_frame_is_exposed = frame_is_exposed_;
        if (is_watched_call) {
            added.caller = &caller;
            added.may_hand_back = may_hand_back(scene, caller, signature, registers_.undefined());
            keep_callers_registers(added, scene.stack.frames()[scene.stack.depth() - 1].entry->start);
        }
    }
    if (exported) {
        pass_control(scene, signature, caller_is_watched, is_tail_call);
    } else {
        cross_veneer(caller.last_instruction(), callee.start);
    }
    return true;
}

void ValueFlow::pass_control(const Scene& scene, const Signature* signature, bool caller_is_watched,
                             bool is_tail_call) {
    const Block& callee = *scene.frame().entry;
    Activation& activation = activations_.back();
    if (is_tail_call && caller_is_watched && callee.origin.tracks_values) {
        activation.seen_by_callee = activation.seen_by_callee != nullptr ? activation.seen_by_callee : signature;
        target_ = callee.start;
    } else if (callee.origin.tracks_values) {
        activation.seen_by_callee = signature;
        enter(scene, activation, caller_is_watched);
    } else {
        memory_.define({{}, scene.sp + (signature != nullptr ? signature->layout.stack_size : 0)});
        next_ = target_ = {};
    }
}

void ValueFlow::keep_callers_registers(Activation& activation, Address callers_entry) {
    const Platform& platform = inquiry_->policy.platform;
    activation.callers_pointers = pointers_ & (platform.callee_saved | RegisterSet{Register::sp});
    activation.callers_result_pointers = result_pointers_;
    for (const Register reg : platform.callee_saved & registers_.undefined()) {
        kept_.push_back({reg, static_cast<std::uint64_t>(registers_.bits(reg)), registers_.taint(reg)});
    }
    // Between two routines of one file, any other register may be a further argument or result.
    const RegisterSet at_risk =
        (argument_set | temporaries) - possible_results - veneer_scratch - registers_.undefined();
    for (const Register reg : activation.is_exported ? RegisterSet{} : at_risk) {
        if (AddressRange{callers_entry, activation.caller->end()}.contains(last_writes_[index_of(reg)])) {
            kept_.push_back({reg, inquiry_->machine.cpu.read(reg)});
        }
    }
    inquiry_->events.at(Event::Kind::call, activation.caller->last_instruction())
        .last_writes.assign(last_writes_.begin(), last_writes_.end());
}

void ValueFlow::cross_veneer(Address branch, Address target) {
    Event& event = inquiry_->events.at(Event::Kind::veneer, branch);
    event.callee = target;
    event.last_writes.assign(last_writes_.begin(), last_writes_.end());
    registers_.undefine(veneer_scratch - registers_.undefined(), event);
}

void ValueFlow::enter(const Scene& scene, Activation& activation, bool caller_is_watched) {
    const Block& callee = *scene.frame().entry;
    const Platform& platform = inquiry_->policy.platform;
    // What a caller has put in x16 or x17 was meant to be passed, and cannot be.
    RegisterSet meant_for_callee;
    if (caller_is_watched && activation.caller != nullptr) {
        meant_for_callee = RegisterSet{Register::x16, Register::x17} - registers_.undefined();
        cross_veneer(activation.caller->last_instruction(), callee.start);
    } else {
        registers_.define_all();
        memory_.cover(scene.stack.has_exact_bounds ? scene.stack.bounds : AddressRange{});
    }
    memory_.define({{}, scene.sp});
    floor_ = sp_ = scene.sp;
    next_ = {};
    target_ = callee.start;
    pending_sp_move_ = {};
    pointers_ = {Register::sp};
    frame_is_exposed_ = false;
    last_writes_ = {};

    // x29 leads to the callers' frames, which a routine may walk.
    RegisterSet unpassed =
        ((temporaries | platform.callee_saved | flags) - RegisterSet{Register::fp}) - meant_for_callee;
    if (const Signature* signature = activation.seen_by_callee) {
        mark_arguments(scene, *signature, unpassed);
        if (signature->layout.result.by_address) {
            const Address start = untagged(scene.cpu().read_address(Register::x8));
            activation.result_block = {start, start + signature->prototype.result->size};
            activation.result_written.assign(activation.result_block.size(), false);
            pointers_.add(Register::x8);
            result_pointers_ = {Register::x8};
        }
    } else if (!caller_is_watched && scene.stack.depth() <= start_up_depth && is_main(callee)) {
        // No form of main takes more than argc, argv, the environment and Apple's strings.
        unpassed |=
            argument_set - RegisterSet::span(Register::x0, x_register(platform.target == Target::macos ? 3 : 2));
    }
    Event& event = inquiry_->events.at(Event::Kind::entry, callee.start);
    event.signature = activation.seen_by_callee;
    registers_.undefine(unpassed, event);
}

void ValueFlow::mark_arguments(const Scene& scene, const Signature& signature, RegisterSet& unpassed) {
    const bool takes_more = signature.prototype.is_variadic && !inquiry_->policy.platform.variadics_on_stack;
    unpassed |= (takes_more ? RegisterSet{Register::x8} : argument_set) -
                RegisterSet{signature.layout.result.by_address ? Register::x8 : Register::none};
    for (std::size_t index = 0; index < signature.layout.arguments.size(); ++index) {
        const Place& place = signature.layout.arguments[index];
        for (const Piece& piece : place.pieces) {
            unpassed.remove(piece.reg);
            if (piece.size == piece.room) {
                continue;
            }
            Event& event = inquiry_->events.at(Event::Kind::narrow_argument, scene.frame().entry->start, index);
            event.signature = &signature;
            if (const Address slot = scene.sp + piece.stack_offset; piece.reg == Register::none) {
                memory_.undefine({slot + piece.size, slot + piece.room}, {.event = &event});
            } else {
                registers_.set(piece.reg, {unused_bits(place, piece), {.event = &event, .reg = piece.reg}});
            }
        }
    }
}

void ValueFlow::on_return(const Scene& scene) {
    drop_finished(scene, true);
    const Activation* activation = current(scene);
    if (activation == nullptr) {
        return forget_everything();
    }
    const bool callee_was_watched = target_ == scene.block.start;
    const Signature* signature = activation->seen_by_callee;
    memory_.define(
        {{}, std::max(scene.sp, activation->entry_sp) + (signature != nullptr ? signature->layout.stack_size : 0)});
    frame_is_exposed_ = activation->callers_frame_is_exposed || (frame_is_exposed_ && !activation->is_exported);
    next_ = target_ = pending_sp_move_ = {};
    if (activation->caller != nullptr) {
        leave_to_caller(*activation, callee_was_watched);
        floor_ = sp_ = scene.sp;
        target_ = scene.block.start;
    }
    kept_.resize(activation->first_kept);
    activations_.pop_back();
}

void ValueFlow::leave_to_caller(const Activation& activation, bool callee_was_watched) {
    const Platform& platform = inquiry_->policy.platform;
    const Address site = activation.caller->last_instruction();
    const auto event_of = [&](Event::Kind kind) -> Event& {
        Event& event = inquiry_->events.at(kind, site);
        event.callee = activation.callee->start;
        event.signature = activation.seen_by_caller;
        return event;
    };
    const Event& call = event_of(Event::Kind::call);
    RegisterSet lost = (argument_set | temporaries | RegisterSet{x_register(18)} | flags) - platform.reserved -
                       (activation.seen_by_caller != nullptr ? RegisterSet{} : possible_results);
    if (!callee_was_watched) {
        registers_.define_all();
    } else {
        // x264's routines go on with the pointers that another has advanced, although C calls that one too.
        for (const Register reg : lost& activation.may_hand_back) {
            lost = last_writes_[index_of(reg)] ? lost - RegisterSet{reg} : lost;
        }
    }
    registers_.define(platform.callee_saved);
    registers_.undefine(activation.is_exported ? lost : RegisterSet{}, call);
    for (const Kept& kept : std::span(kept_).subspan(activation.first_kept)) {
        if (platform.callee_saved.contains(kept.reg)) {
            registers_.set(kept.reg, {kept.bits, kept.taint});
        } else if (inquiry_->machine.cpu.read(kept.reg) != kept.bits) {
            registers_.undefine({kept.reg}, call);
        } else {
            Event& lucky = event_of(Event::Kind::lucky_call);
            lucky.last_writes = call.last_writes;
            registers_.undefine({kept.reg}, lucky);
        }
    }
    for (const Register reg : platform.callee_saved& RegisterSet::span(Register::v0, v_register(31))) {
        const Undefined low = registers_.get(reg);
        const Bits upper_half = activation.is_exported ? ~low_bits(64) : 0;
        registers_.set(reg, {low.bits | upper_half, low.bits != 0 ? low.taint : Taint{.event = &call, .reg = reg}});
    }
    if (const Signature* signature = activation.seen_by_caller;
        signature != nullptr && !signature->layout.result.by_address) {
        for (const Piece& piece : signature->layout.result.pieces) {
            registers_.set(piece.reg, {unused_bits(signature->layout.result, piece),
                                       {.event = &event_of(Event::Kind::narrow_result), .reg = piece.reg}});
        }
    }
    pointers_ = activation.callers_pointers;
    result_pointers_ = activation.callers_result_pointers;
    // A value that the caller set before an earlier call is still the one that it means.
    std::ranges::copy(call.last_writes, last_writes_.begin());
    last_writes_[index_of(Register::x0)] = {};
}

} // namespace abide
