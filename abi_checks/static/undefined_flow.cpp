#include "abi_checks/static/undefined_flow.hpp"

#include "abi_checks/static/undefined_state.hpp"
#include "abi_checks/stories/undefined_stories.hpp"

namespace abide {
namespace {

constexpr RegisterSet possible_arguments = standard_pcs.arguments - RegisterSet{Register::x8};

Bits bits_of_piece(const Piece& piece) {
    return low_bits(8 * static_cast<unsigned>(piece.size));
}

struct Misuse {
    MaybeUndefined value;
    Use use;
};

/// One pass over the flow graph. With an origin, paths on which its bits lie in different places stay apart.
class UndefinedFlow {
public:
    using EventTable = std::map<std::tuple<Event::Kind, Address, std::size_t>, Event>;

    UndefinedFlow(FlowGraph& graph, const Signature* signature, const SignatureOf& signature_of, EventTable& events,
                  const Taint* origin)
        : graph_(&graph), platform_(&graph.routines().policy().platform), signature_(signature),
          signature_of_(&signature_of), events_(&events), origin_(origin) {
        arrive(0, state_on_entry());
        while (!pending_.empty()) {
            run(pending_.extract(pending_.begin()).value().second);
        }
    }

    std::vector<Vertex> vertices;
    std::map<std::uint32_t, std::vector<Misuse>> misuses; ///< By vertex.

private:
    Event& event_at(Event::Kind kind, Address place, std::size_t parameter = 0) {
        return events_
            ->try_emplace({kind, place, parameter}, Event{.kind = kind, .place = place, .parameter = parameter})
            .first->second;
    }

    static MaybeUndefined left_by(const Event& event, Register reg, Bits bits = ~Bits{0}) {
        return {{bits & ShadowRegisters::whole(reg), {.event = &event, .reg = reg}}};
    }

    UndefinedState state_on_entry() {
        UndefinedState state;
        if (signature_ == nullptr) {
            return state;
        }
        const Address entry = graph_->routine().entry;
        Event& unpassed = event_at(Event::Kind::entry, entry);
        unpassed.signature = signature_;
        const RegisterSet passed = RegisterSet{x_register(18), Register::fp, Register::lr} |
                                   (signature_->prototype.is_variadic ? possible_arguments : RegisterSet{}) |
                                   (signature_->layout.result.by_address ? RegisterSet{Register::x8} : RegisterSet{});
        for (const Register member : RegisterSet::span(Register::x0, v_register(31)) - passed) {
            const Register reg = member == Register::sp ? Register::nzcv : member;
            state.set(reg, left_by(unpassed, reg));
        }
        for (std::size_t index = 0; index < signature_->layout.arguments.size(); ++index) {
            Event& narrow = event_at(Event::Kind::narrow_argument, entry, index);
            narrow.signature = signature_;
            give(state, signature_->layout.arguments[index], narrow);
        }
        return state;
    }

    /// The bits beyond the value are undefined.
    static void give(UndefinedState& state, const Place& place, const Event& narrow) {
        for (const Piece& piece : place.pieces) {
            const MaybeUndefined rest =
                left_by(narrow, piece.reg, ~(place.is_extended ? low_bits(32) : bits_of_piece(piece)));
            if (piece.reg != Register::none) {
                state.replace(piece.reg, rest);
            } else if (piece.size < piece.room && piece.room <= 8) {
                state.set_stack(static_cast<std::int64_t>(piece.stack_offset), static_cast<unsigned>(piece.room), rest);
            }
        }
    }

    std::uint32_t arrive(std::uint32_t node, const UndefinedState& state) {
        constexpr std::size_t most_variants = 16;
        auto& variants = by_node_[node];
        const std::uint64_t key = origin_ != nullptr ? state.key_for(*origin_) : 0;
        const auto [variant, is_new] =
            variants.try_emplace(variants.size() < most_variants || variants.contains(key) ? key : 1, vertices.size());
        if (is_new) {
            vertices.push_back({node});
            states_.push_back(state);
        }
        if (is_new || states_[variant->second].merge(state)) {
            pending_.emplace(graph_->nodes()[node].last, variant->second);
        }
        return variant->second;
    }

    void run(std::uint32_t vertex) {
        const FlowNode& node = graph_->nodes()[vertices[vertex].node];
        vertex_ = vertex;
        misuses.erase(vertex);
        UndefinedState state = states_[vertex];
        graph_->replay(node, [&](Address pc, const Instruction& instruction, const FrameState& frame) {
            check_uses(state, instruction, pc, frame);
            const Value address =
                instruction.memory ? graph_->evaluator().address_of(frame, *instruction.memory, pc) : Value{};
            state.step(instruction, pc, frame, address);
        });
        if (node.ending == FlowNode::Ending::call || node.ending == FlowNode::Ending::tail_call) {
            call(state, node);
        } else if (node.is_exit()) {
            check_result(state, node.last);
        } else if (may_pass_veneer(node)) {
            Event& veneer = event_at(Event::Kind::veneer, node.last);
            veneer.callee = graph_->nodes()[node.edges.front().node].start;
            for (const Register reg : {Register::x16, Register::x17, Register::nzcv}) {
                state.replace(reg, left_by(veneer, reg));
            }
        }
        std::vector<FlowEdge> edges = node.edges;
        for (FlowEdge& edge : edges) {
            edge.node = arrive(edge.node, state);
        }
        vertices[vertex].edges = std::move(edges);
    }

    [[nodiscard]] bool may_pass_veneer(const FlowNode& node) const {
        const CodeView& view = graph_->routines().view();
        const auto target = node.edges.size() == 1 && !node.instructions.empty() && !node.instructions.back().condition
                                ? view.named_target(node.last)
                                : std::nullopt;
        return target && !graph_->nodes()[node.edges.front().node].is_tail_call &&
               view.file_at(*target) != view.file_at(node.last);
    }

    void note(const MaybeUndefined& value, Use use) {
        if (value.bits != 0 && value.taint.event != nullptr) {
            misuses[vertex_].push_back({value, std::move(use)});
        }
    }

    /// The routine has set a register, lost it in a call, and then read it to make this value. Nobody does that for
    /// nothing.
    static MaybeUndefined if_kept_on_purpose(const MaybeUndefined& value) {
        return value.set_at && (value.bits & 0xff) == 0xff ? value : MaybeUndefined{};
    }

    void check_uses(const UndefinedState& state, const Instruction& instruction, Address pc, const FrameState& frame) {
        if (const auto& access = instruction.memory) {
            for (const Register reg : {access->base, access->index, access->step}) {
                const bool is_narrow = reg == access->index && access->extend != Extend::none;
                note(state.get(reg, low_bits(is_narrow ? 32 : 56)), {Use::Kind::address, pc, {}, reg});
            }
            for (const Register reg : access->writes ? access->data : MemoryAccess{}.data) {
                // A trampoline may store all the registers that a result can come in.
                if (const MaybeUndefined value = state.get(reg);
                    value.taint.has_moved || !possible_arguments.contains(reg)) {
                    note(if_kept_on_purpose(value), {Use::Kind::output, pc, "memory", reg});
                }
            }
        } else if (instruction.flow == Flow::conditional) {
            note(state.condition_of(instruction, frame), {Use::Kind::branch, pc, {}, instruction.n});
        } else {
            note(state.get(instruction.target), {Use::Kind::target, pc, {}, instruction.target});
        }
    }

    void check_place(const UndefinedState& state, const Place& place, const Type& type, Use use) {
        for (const Piece& piece : place.pieces) {
            MaybeUndefined value = state.get(piece.reg, bits_of_piece(piece));
            // A record may have padding.
            value.bits = type.is_record() && !place.by_address && value.bits != bits_of_piece(piece) ? 0 : value.bits;
            value.bits &= type.is_taken_as_byte ? 0xff : ~Bits{0};
            value.is_sure = value.is_sure && type.kind != Type::Kind::overlay;
            use.reg = piece.reg;
            use.piece = &piece;
            note(value, use);
        }
    }

    void check_passed_on(const UndefinedState& state, RegisterSet registers, const Use& use) {
        for (const Register reg : registers) {
            if (const MaybeUndefined value = state.get(reg); value.taint.has_moved) {
                note(if_kept_on_purpose(value),
                     {use.kind, use.instruction, text("{}, in {}", use.what, name_of(reg)), reg});
            }
        }
    }

    void check_result(const UndefinedState& state, Address exit) {
        if (signature_ == nullptr) {
            check_passed_on(state, {Register::x0, Register::v0},
                            {Use::Kind::result, exit, "handed back to the caller"});
        } else if (!signature_->layout.result.by_address) {
            check_place(state, signature_->layout.result, *signature_->prototype.result,
                        {.kind = Use::Kind::result, .instruction = exit, .signature = signature_});
        }
    }

    void call(UndefinedState& state, const FlowNode& node) {
        const Callee& callee = node.callee;
        const Signature* signature = callee.is_public ? (*signature_of_)(callee.name) : nullptr;
        for (std::size_t index = 0; signature != nullptr && index < signature->layout.arguments.size(); ++index) {
            check_place(
                state, signature->layout.arguments[index], *signature->prototype.parameters[index].type,
                {.kind = Use::Kind::argument, .instruction = node.last, .signature = signature, .parameter = index});
        }
        if (signature == nullptr || signature->prototype.is_variadic) {
            check_passed_on(state, possible_arguments, {Use::Kind::argument, node.last, "passed to the callee"});
        }
        lose_scratch_registers(state, node, signature);
        if (signature != nullptr && !signature->layout.result.by_address) {
            Event& narrow = event_at(Event::Kind::narrow_result, node.last);
            narrow.signature = signature;
            give(state, signature->layout.result, narrow);
        }
    }

    /// What a call does to the registers that the convention lets it change.
    struct CallEffects {
        RegisterSet lost;    ///< With the flags, and the vectors whose low halves stay.
        RegisterSet results; ///< Those that may hold one.
        RegisterSet kept;    ///< By a callee of the same file, though it does not have to.
        RegisterSet updated; ///< By such a callee, perhaps as a result.
        bool is_neighbour = false;
    };

    /// Routines of one file may know each other, so there it counts what the callee really does.
    [[nodiscard]] CallEffects effects_of(const FlowNode& node, const Signature* signature) const {
        const Callee& callee = node.callee;
        const CodeView& view = graph_->routines().view();
        const Summary summary = callee.routine != nullptr ? callee.routine->summary : Summary{};
        const RegisterSet all = RegisterSet::span(Register::x0, v_register(31));
        const Convention& convention = *callee.convention;
        const RegisterSet upper_halves = (convention.callee_saved & all_vectors) - convention.whole_vectors;
        CallEffects effects{.lost = (convention.scratch | upper_halves) - platform_->reserved,
                            .results = signature == nullptr ? convention.results : RegisterSet{}};
        effects.results |= convention.is_variant() ? convention.results & all_vectors : RegisterSet{};
        if (!callee.is_public) {
            effects.lost = effects.lost - summary.keeps;
            effects.results = all;
        } else if (callee.routine != nullptr && callee.routine->is_hand_written &&
                   view.file_at(callee.address) == view.file_at(node.last)) {
            effects.kept = summary.keeps;
            effects.updated = summary.updates;
            effects.is_neighbour = true;
        }
        return effects;
    }

    void lose_scratch_registers(UndefinedState& state, const FlowNode& node, const Signature* signature) {
        const CallEffects effects = effects_of(node, signature);
        for (const Register member : effects.lost) {
            const Register reg = member == Register::sp ? Register::nzcv : member;
            const bool is_kept = effects.kept.contains(reg);
            Event& event = event_at(is_kept ? Event::Kind::lucky_call : Event::Kind::call, node.last);
            event.callee = node.callee.address;
            event.signature = signature;
            const bool keeps_low_half = standard_pcs.callee_saved.contains(reg);
            const MaybeUndefined before = state.get(reg);
            MaybeUndefined lost = left_by(event, reg, keeps_low_half ? ~low_bits(64) : ~Bits{0});
            lost.set_at = before.bits == 0 ? state.last_write(reg) : before.set_at;
            lost.is_sure = !effects.updated.contains(reg);
            // A value that an earlier call has taken stays that call's, unless that one left it alone and this one does
            // not.
            const bool takes_over = !before.set_at || (before.taint.event->kind == Event::Kind::lucky_call && !is_kept);
            if (effects.results.contains(member) ||
                (effects.is_neighbour && !is_kept && !lost.set_at && before.bits == 0)) {
                state.replace(reg, keeps_low_half ? before : MaybeUndefined{});
            } else if (before.bits == 0 || (takes_over && !keeps_low_half)) {
                state.replace(reg, lost);
            }
        }
    }

    FlowGraph* graph_;
    const Platform* platform_;
    const Signature* signature_;
    const SignatureOf* signature_of_;
    EventTable* events_;
    const Taint* origin_;
    std::deque<UndefinedState> states_;
    std::map<std::uint32_t, std::map<std::uint64_t, std::uint32_t>> by_node_;
    std::set<std::pair<Address, std::uint32_t>> pending_;
    std::uint32_t vertex_ = 0; ///< That is being run.
};

Break break_of(const Misuse& misuse, const Witness& witness) {
    Event event = *misuse.value.taint.event;
    event.last_writes.resize(64);
    if (misuse.value.taint.reg != Register::none) {
        event.last_writes.at(index_of(set_member(misuse.value.taint.reg))) = misuse.value.set_at;
    }
    const auto tell = [event, misuse](const Namer& namer) {
        Undefined value = misuse.value;
        value.taint.event = &event;
        const Blame blame = blame_undefined(namer, value, misuse.use);
        return std::pair(Violation{blame.rule, blame.culprit}, tell_undefined(namer, value, misuse.use));
    };
    return {Rule::caller_saved_use, misuse.use.instruction, witness.turns, tell, event.kind == Event::Kind::lucky_call};
}

std::optional<Break> find_certain_misuse(FlowGraph& graph, const UndefinedFlow& flow, const Taint& origin) {
    std::vector<bool> is_broken(flow.vertices.size());
    std::map<std::uint32_t, const Misuse*> by_vertex;
    for (const auto& [vertex, misuses] : flow.misuses) {
        const auto own = std::ranges::find_if(misuses, [&](const Misuse& each) {
            return each.value.is_sure && each.value.taint.event == origin.event && each.value.taint.reg == origin.reg;
        });
        if (own != misuses.end()) {
            is_broken[vertex] = true;
            by_vertex[vertex] = &*own;
        }
    }
    const auto witness = WitnessSearch(graph, flow.vertices, is_broken).find([](std::uint32_t) { return true; });
    return witness ? std::optional(break_of(*by_vertex.at(witness->vertices.back()), *witness)) : std::nullopt;
}

} // namespace

Diagnoses check_undefined_values(FlowGraph& graph, const Signature* signature, const SignatureOf& signature_of) {
    constexpr std::size_t most_origins = 12;
    UndefinedFlow::EventTable events;
    const UndefinedFlow merged(graph, signature, signature_of, events, nullptr);
    Diagnoses result;
    std::set<std::pair<const Event*, Register>> origins;
    std::set<Address> causes;
    for (const auto& [first_vertex, list] : merged.misuses) {
        for (const Misuse& first : list) {
            const Taint& origin = first.value.taint;
            const bool is_at_entry = origin.event->place == graph.routine().entry && !first.value.set_at;
            // One call is one cause, and so is one value that is kept across several.
            if (!origins.emplace(origin.event, origin.reg).second ||
                (!is_at_entry && (causes.contains(origin.event->place) || causes.contains(first.value.set_at + 1)))) {
                continue;
            }
            std::optional<Break> found =
                origins.size() <= most_origins
                    ? find_certain_misuse(graph, {graph, signature, signature_of, events, &origin}, origin)
                    : std::nullopt;
            if (found) {
                result.breaks.push_back(std::move(*found));
                causes.insert({origin.event->place, first.value.set_at ? first.value.set_at + 1 : origin.event->place});
            } else if (!result.doubt) {
                result.doubt = {"an undefined value may be used at {}", first.use.instruction};
            }
        }
    }
    return result;
}

} // namespace abide
