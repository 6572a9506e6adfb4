// What a call and a return leave undefined.

#include "abi_checks/values/value_flow.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr RegisterSet platform_register{x_register(18)};
constexpr std::uint32_t all_predicates = (1U << predicate_count) - 1;
constexpr std::uint32_t argument_predicates = 0b1111;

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

/// Whether both routines are hand-written and lie in one object file, so that each may know what the other does.
bool is_within_object(const Scene& scene, const Block& caller, const Block& callee) {
    return !scene.context.policy.strict && caller.origin.author == Author::person &&
           callee.origin.author == Author::person && caller.origin.module == callee.origin.module &&
           caller.origin.unit == callee.origin.unit;
}

/// The registers in which another routine of the same file may leave something for its caller, whatever its prototype.
RegisterSet may_hand_back(const Scene& scene, const Block& caller, const Signature* signature, RegisterSet unused) {
    const Block& callee = *scene.frame().entry;
    if (signature == nullptr || !is_within_object(scene, caller, callee) ||
        scene.stack.frames()[scene.stack.depth() - 1].entry == &callee) {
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
    return scene.context.policy.strict || to.author == Author::compiler ||
           (to.is_global && (crosses_objects || to.author != Author::person));
}

std::uint32_t passed_predicates(const Signature* signature) {
    if (signature == nullptr) {
        return argument_predicates;
    }
    std::uint32_t passed = 0;
    for (const Place& place : signature->layout.arguments) {
        for (const Register reg : place.predicates) {
            passed |= predicate_bit(reg);
        }
    }
    return passed;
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

std::optional<ValueFlow::Entrance> ValueFlow::sole_entrance(const Scene& scene) {
    const Activation* activation = activations_.size() == 1 ? current(scene) : nullptr;
    if (activation == nullptr || activation->callee != &scene.block || activation->is_from_watched_code ||
        !activation->is_exported || activation->is_main || target_ != scene.block.start) {
        return std::nullopt;
    }
    const Signature* signature = activation->seen_by_callee;
    const Address end_of_arguments = scene.sp + (signature != nullptr ? signature->layout.stack_size : 0);
    return has_nothing_pending(end_of_arguments) ? std::optional(Entrance{signature, &registers_}) : std::nullopt;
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

/// Whether no linker could put another routine in the callee's place. A pointer to a global routine is taken to come
/// from its global name if it was passed, copied or loaded.
bool ValueFlow::is_by_local_label(const Scene& scene, const Block& caller, const Block& callee) const {
    if (caller.exit != Flow::indirect_call || !callee.origin.is_global) {
        return caller.bypasses_linker;
    }
    const Instruction maker = scene.decode(last_writes_[index_of(caller.exit_register)]);
    const bool is_copy = maker.sum && maker.sum->source != Register::pc && maker.sum->source != maker.sum->result;
    const bool is_adr = maker.sum && maker.sum->source == Register::pc;
    return is_adr || (maker.is_known() && !maker.memory && !is_copy &&
                      run_->provenance.takes_local_address(caller.start, callee.start));
}

bool ValueFlow::on_call(const Scene& scene, const Block& caller, bool is_tail_call) {
    const Block& callee = *scene.frame().entry;
    drop_finished(scene, is_tail_call);
    const bool caller_is_watched = caller.origin.tracks_values && target_;
    const Signature* signature =
        scene.frame().call_class == CallClass::public_call ? run_->signatures.of_call(caller, callee) : nullptr;
    const bool exported = is_exported(scene, caller, callee, signature);
    const bool is_watched_call = caller_is_watched && !is_tail_call;
    const bool is_by_hand = caller_is_watched && caller.origin.author == Author::person;
    if (!exported && (!is_by_hand || !callee.origin.is_global || is_tail_call)) {
        if (is_watched_call && caller.may_get_veneer) {
            cross_veneer(caller, callee.start);
        }
        return is_tail_call ? current(scene) != nullptr : !lost_links_.empty() && lost_links_.back().sp == scene.sp;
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
        added.is_from_watched_code = caller_is_watched;
        added.seen_by_caller = signature;
        added.callers_frame_is_exposed = frame_is_exposed_;
        if (is_watched_call) {
            added.caller = &caller;
            added.is_within_object = is_within_object(scene, caller, callee);
            added.is_by_local_label = is_by_local_label(scene, caller, callee);
            added.may_hand_back = may_hand_back(scene, caller, signature, registers_.undefined());
            keep_callers_registers(added, scene.stack.frames()[scene.stack.depth() - 1].entry->start);
        }
    }
    if (exported) {
        pass_control(scene, signature, caller_is_watched, is_tail_call);
    } else {
        cross_veneer(caller, callee.start);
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
        undefined_output_.clear();
        next_ = target_ = {};
    }
}

void ValueFlow::keep_callers_registers(Activation& activation, Address callers_entry) {
    const Platform& platform = run_->policy.platform;
    activation.callers_pointers = pointers_ & (standard_pcs.callee_saved | RegisterSet{Register::sp});
    activation.callers_result_pointers = result_pointers_;
    for (const Register reg : standard_pcs.callee_saved & registers_.undefined()) {
        const Undefined state = registers_.get(reg);
        // A recursion would otherwise keep eighteen records for each call.
        if (state.bits == ShadowRegisters::whole(reg) && state.taint.event->kind == Event::Kind::entry &&
            !state.taint.has_moved &&
            (activation.callers_unpassed.empty() || activation.callers_entry == state.taint.event)) {
            activation.callers_unpassed.add(reg);
            activation.callers_entry = state.taint.event;
        } else {
            kept_.push_back({reg, 0, state});
        }
    }

    const Convention& convention = activation.convention();
    RegisterSet at_risk = convention.scratch - flags_member - platform_register;
    if (activation.is_exported) {
        at_risk = activation.is_within_object ? convention.scratch - flags_member - platform.reserved : RegisterSet{};
    }
    if (activation.seen_by_caller == nullptr) {
        at_risk = at_risk - convention.results;
    }
    if (!activation.caller->bypasses_linker) {
        at_risk = at_risk - veneer_scratch;
    }
    for (const Register reg : at_risk) {
        // With no prototype, a register that the caller has not set itself may be a further argument or result.
        const bool is_callers =
            activation.is_exported
                ? registers_.bits(reg) != ShadowRegisters::whole(reg) ||
                      registers_.get(reg).taint.event->kind == Event::Kind::lucky_call
                : registers_.bits(reg) == 0 &&
                      AddressRange{callers_entry, activation.caller->end()}.contains(last_writes_[index_of(reg)]);
        if (is_callers) {
            kept_.push_back({reg, registers_.value(reg), registers_.get(reg)});
        }
    }
    run_->events.at(Event::Kind::call, activation.caller->last_instruction())
        .last_writes.assign(last_writes_.begin(), last_writes_.end());
}

/// Comes before the call's own write of x30.
void ValueFlow::note_value_in_link(Address call) {
    const Machine& machine = run_->machine;
    const Address set_at = last_writes_[index_of(Register::lr)];
    if (!set_at ||
        decode_at(machine.memory, stripped(machine.cpu.read_address(Register::lr)) - instruction_size).is_call()) {
        return; // It holds a return address.
    }
    constexpr std::size_t of_link = 1; // Sets it apart from the call's event for the other registers.
    Event& event = run_->events.at(Event::Kind::call, call, of_link);
    event.last_writes.assign(last_writes_.begin(), last_writes_.end());
    event.callee = target_;
    std::erase_if(lost_links_, [&](const LostLink& each) { return each.sp < sp_ || each.event == &event; });
    lost_links_.push_back({sp_, &event});
}

const Event* ValueFlow::take_lost_link(const Scene& scene) {
    const Event* event = lost_links_.empty() ? nullptr : lost_links_.back().event;
    if (event == nullptr || lost_links_.back().sp != scene.frame().entry_sp ||
        event->place + instruction_size != scene.frame().return_address) {
        return nullptr;
    }
    lost_links_.pop_back();
    return event;
}

void ValueFlow::cross_veneer(const Block& from, Address target) {
    if (from.bypasses_linker) {
        return;
    }
    Event& event = run_->events.at(Event::Kind::veneer, from.last_instruction());
    event.callee = target;
    event.last_writes.assign(last_writes_.begin(), last_writes_.end());
    registers_.undefine(veneer_scratch - registers_.undefined(), event);
}

void ValueFlow::enter(const Scene& scene, Activation& activation, bool caller_is_watched) {
    const Block& callee = *scene.frame().entry;
    const Platform& platform = run_->policy.platform;
    // What a caller has put in x16 or x17 was meant to be passed, and arrives unless a veneer may come between.
    RegisterSet meant_for_callee;
    if (caller_is_watched && activation.caller != nullptr) {
        meant_for_callee = RegisterSet{Register::x16, Register::x17} - registers_.undefined();
        cross_veneer(*activation.caller, callee.start);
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
    RegisterSet unpassed = (standard_pcs.scratch | standard_pcs.callee_saved) - standard_pcs.arguments -
                           platform_register - RegisterSet{Register::fp} - meant_for_callee;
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
        activation.is_main = true;
        // No form of main takes more than argc, argv, the environment and Apple's strings.
        unpassed |= standard_pcs.arguments -
                    RegisterSet::span(Register::x0, x_register(platform.target == Target::macos ? 3 : 2));
    }
    Event& event = run_->events.at(Event::Kind::entry, callee.start);
    event.signature = activation.seen_by_callee;
    registers_.undefine(unpassed, event);
    registers_.undefine_predicates(all_predicates & ~passed_predicates(event.signature), event);
}

void ValueFlow::mark_arguments(const Scene& scene, const Signature& signature, RegisterSet& unpassed) {
    const bool takes_more = signature.prototype.is_variadic && !run_->policy.platform.variadics_on_stack;
    unpassed |= (takes_more ? RegisterSet{Register::x8} : standard_pcs.arguments) -
                RegisterSet{signature.layout.result.by_address ? Register::x8 : Register::none};
    for (std::size_t index = 0; index < signature.layout.arguments.size(); ++index) {
        const Place& place = signature.layout.arguments[index];
        for (const Piece& piece : place.pieces) {
            unpassed.remove(piece.reg);
            if (piece.size == piece.room || place.is_scalable) {
                continue;
            }
            Event& event = run_->events.at(Event::Kind::narrow_argument, scene.frame().entry->start, index);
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
    const Event* lost_link = take_lost_link(scene);
    if (activation == nullptr) {
        return lost_link != nullptr ? registers_.undefine({Register::lr}, *lost_link) : forget_everything();
    }
    const bool callee_was_watched = target_ == scene.block.start;
    const Signature* signature = activation->seen_by_callee;
    memory_.define(
        {{}, std::max(scene.sp, activation->entry_sp) + (signature != nullptr ? signature->layout.stack_size : 0)});
    frame_is_exposed_ = activation->callers_frame_is_exposed || (frame_is_exposed_ && !activation->is_exported);
    next_ = target_ = pending_sp_move_ = {};
    if (activation->caller != nullptr) {
        leave_to_caller(*activation, callee_was_watched);
        if (lost_link != nullptr) {
            registers_.undefine({Register::lr}, *lost_link);
        }
        floor_ = sp_ = scene.sp;
        target_ = scene.block.start;
    }
    kept_.resize(activation->first_kept);
    activations_.pop_back();
}

const Event& ValueFlow::lucky_event(const Event& call) {
    Event& lucky = run_->events.at(Event::Kind::lucky_call, call.place);
    lucky.callee = call.callee;
    lucky.signature = call.signature;
    lucky.last_writes = call.last_writes;
    return lucky;
}

/// For a call that need not cross objects. To rely on the register is an error if the callee has changed it. If not,
/// it is a warning, unless no other routine could ever take the callee's place.
void ValueFlow::leave_scratch_register(const Activation& activation, const Kept& kept, const Event& call,
                                       const Event& lucky) {
    if (registers_.value(kept.reg) != kept.value) {
        registers_.undefine({kept.reg}, call);
    } else if ((activation.is_within_object && activation.is_by_local_label) ||
               activation.caller->origin.may_be_compiled) {
        registers_.set(kept.reg, kept.undefined);
    } else {
        registers_.undefine({kept.reg}, lucky);
    }
}

/// Of v8-v15, which are callee-saved only up to bit 63.
void ValueFlow::leave_upper_halves(const Activation& activation, bool callee_was_watched, const Event& call,
                                   const Event& lucky) {
    for (const Register reg : standard_pcs.callee_saved& all_vectors) {
        const Undefined before = registers_.get(reg);
        const bool is_untouched = activation.is_within_object && callee_was_watched && !last_writes_[index_of(reg)];
        if (!activation.is_exported || activation.convention().is_variant() ||
            (is_untouched && activation.is_by_local_label)) {
            continue;
        }
        const Taint taint = before.bits != 0 ? before.taint : Taint{.event = is_untouched ? &lucky : &call, .reg = reg};
        registers_.set(reg, {before.bits | ~low_bits(64), taint});
    }
}

/// Two routines of one file may agree on a predicate that neither changes.
void ValueFlow::leave_predicates(const Activation& activation, const Event& call) {
    if (activation.is_exported) {
        const std::uint32_t lost = all_predicates & ~(activation.seen_by_caller != nullptr ? 0 : argument_predicates);
        registers_.undefine_predicates(activation.is_within_object || activation.convention().is_variant() ? 0 : lost,
                                       call);
    }
}

void ValueFlow::leave_result(const Place& result, const Event& narrow) {
    for (const Piece& piece : result.by_address ? std::span<const Piece>{} : result.pieces) {
        registers_.set(piece.reg,
                       {result.is_scalable ? 0 : unused_bits(result, piece), {.event = &narrow, .reg = piece.reg}});
    }
}

void ValueFlow::leave_to_caller(const Activation& activation, bool callee_was_watched) {
    const Platform& platform = run_->policy.platform;
    const Address site = activation.caller->last_instruction();
    const auto event_of = [&](Event::Kind kind) -> Event& {
        Event& event = run_->events.at(kind, site);
        event.callee = activation.callee->start;
        event.signature = activation.seen_by_caller;
        return event;
    };
    const Event& call = event_of(Event::Kind::call);
    const bool may_survive = activation.is_within_object || !activation.is_exported;
    const Event& lucky = may_survive ? lucky_event(call) : call;
    const Convention& convention = activation.convention();
    const RegisterSet lost = convention.scratch - platform.reserved -
                             (activation.seen_by_caller != nullptr ? RegisterSet{} : convention.results);
    RegisterSet handed_back;
    if (!callee_was_watched || (activation.is_exported && convention.is_variant())) {
        registers_.define_all();
    } else {
        // x264's routines go on with the pointers that another has advanced, although C calls that one too.
        for (const Register reg : lost& activation.may_hand_back) {
            handed_back.add(last_writes_[index_of(reg)] ? reg : Register::none);
        }
    }
    registers_.define(standard_pcs.callee_saved);
    registers_.undefine(activation.is_exported ? lost - handed_back : RegisterSet{}, call);
    if (activation.callers_entry != nullptr) {
        registers_.undefine(activation.callers_unpassed, *activation.callers_entry);
    }
    for (std::size_t index = activation.first_kept; index < kept_.size(); ++index) {
        if (const Kept& kept = kept_[index]; standard_pcs.callee_saved.contains(kept.reg)) {
            registers_.set(kept.reg, kept.undefined);
        } else if (!handed_back.contains(kept.reg)) {
            leave_scratch_register(activation, kept, call, lucky);
        }
    }
    leave_upper_halves(activation, callee_was_watched, call, lucky);
    leave_predicates(activation, call);
    if (const Signature* signature = activation.seen_by_caller; signature != nullptr) {
        leave_result(signature->layout.result, event_of(Event::Kind::narrow_result));
    }
    pointers_ = activation.callers_pointers;
    result_pointers_ = activation.callers_result_pointers;
    // A value that the caller set before an earlier call is still the one that it means.
    std::ranges::copy(call.last_writes, last_writes_.begin());
    last_writes_[index_of(Register::x0)] = {};
}

} // namespace abide
