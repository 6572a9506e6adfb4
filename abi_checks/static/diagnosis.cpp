#include "abi_checks/static/diagnosis.hpp"

#include "abi_checks/static/path_history.hpp"
#include "abi_checks/stories/hardening_stories.hpp"
#include "abi_checks/stories/stack_stories.hpp"

namespace abide {
namespace {

using Told = std::pair<Violation, Story>;

std::string doubt_about(const Suspect& suspect) {
    const std::string_view rule = text_of(suspect.rule).name;
    if (suspect.is_sure) {
        return text("a path breaks {} at {{}}, and it may be one that no run takes", rule);
    }
    switch (suspect.rule) {
    case Rule::sp_restored:
        return "sp is not known at {}; the routine may change stacks";
    case Rule::sp_aligned_call:
    case Rule::sp_aligned_access:
        return "the alignment of sp is not known at {}";
    case Rule::return_address:
        return "where it returns to at {} is not known";
    case Rule::fpcr_preserved:
        return "it writes FPCR, and may not have put it back at {}";
    case Rule::caller_frame_write:
        return "it saves a register above its frame at {}, and has no prototype that says whether it has arguments "
               "there";
    case Rule::callee_saved_gpr:
    case Rule::callee_saved_fpr:
    case Rule::frame_pointer_restored:
        return text("whether {} has its old value at {{}} is not known", name_of(suspect.reg));
    default:
        return text("whether {} holds at {{}} is not known", rule);
    }
}

/// A break with what tells it from others of the same routine.
struct FrameCause {
    Break found;
    std::optional<LostRegister> loss;
};

class Diagnostician {
public:
    explicit Diagnostician(FlowGraph& graph)
        : graph_(&graph), entry_(graph.routine().entry), vertices_(vertices_of(graph)) {}

    /// The suspects are those of one family of rules and one register.
    void examine(std::span<const Suspect> suspects) {
        constexpr std::size_t most_places = 8;
        std::vector<bool> is_broken(vertices_.size());
        std::map<std::uint32_t, const Suspect*> by_node;
        for (const Suspect& suspect : suspects) {
            if (suspect.is_sure) {
                is_broken[suspect.node] = true;
                by_node.try_emplace(suspect.node, &suspect);
            }
        }
        // Of the other rules one finding is enough for a routine.
        const Rule rule = suspects.front().rule;
        const bool is_of_exit = rule <= Rule::return_address || rule == Rule::pac_balanced;
        WitnessSearch search(*graph_, vertices_, is_broken);
        std::set<Address> places;
        bool is_certain = false;
        while (!by_node.empty() && places.size() < (is_of_exit ? most_places : 1)) {
            const auto witness =
                search.find([&](std::uint32_t node) { return !places.contains(by_node.at(node)->instruction); });
            if (!witness) {
                break;
            }
            const Suspect& suspect = *by_node.at(witness->vertices.back());
            places.insert(suspect.instruction);
            is_certain |= explain(suspect, *witness);
        }
        if (!is_certain && !doubt_) {
            const Suspect& first = by_node.empty() ? suspects.front() : *by_node.begin()->second;
            doubt_ = {doubt_about(first), first.instruction};
        }
    }

    Diagnoses conclude() {
        Diagnoses result{.doubt = doubt_};
        const auto has = [&](std::initializer_list<Rule> rules) {
            return std::ranges::any_of(
                causes_, [&](const FrameCause& cause) { return std::ranges::count(rules, cause.found.rule) != 0; });
        };
        const bool is_misaligned = has({Rule::sp_aligned_call, Rule::sp_aligned_access});
        const bool has_lost_frame = has({Rule::sp_restored, Rule::return_address, Rule::callee_saved_gpr,
                                         Rule::callee_saved_fpr, Rule::frame_pointer_restored});
        for (FrameCause& cause : causes_) {
            const Rule rule = cause.found.rule;
            const bool follows = (rule == Rule::unwind_info && (has_lost_frame || is_misaligned)) ||
                                 (rule == Rule::pac_balanced && has({Rule::sp_restored, Rule::return_address})) ||
                                 (rule == Rule::frame_record && has_lost_frame) ||
                                 (rule == Rule::below_sp_read && has({Rule::sp_restored})) ||
                                 (rule == Rule::sp_restored && is_misaligned && has_odd_sp_);
            if (cause.loss) {
                cause.found.tell = telling_of(*cause.loss);
            }
            if (!follows) {
                result.breaks.push_back(std::move(cause.found));
            }
        }
        return result;
    }

private:
    /// Returns false if the path shows the break to be doubtful after all.
    bool explain(const Suspect& suspect, const Witness& witness) {
        const PathHistory path(*graph_, witness, suspect.instruction);
        FrameCause cause{{suspect.rule, suspect.instruction, witness.turns}};
        if (suspect.rule <= Rule::frame_pointer_restored) {
            const auto [history, mistaken_for, is_by_call, makes_calls] = path.loss_of(suspect.reg);
            // A compiler may leave a store out of bounds on a path that it knows to be impossible.
            if (!history.culprit || (history.overwrite && !graph_->routine().is_hand_written)) {
                return false;
            }
            add_loss(cause.found, {suspect.reg,
                                   {suspect.reg},
                                   history,
                                   entry_,
                                   entry_,
                                   suspect.instruction,
                                   {},
                                   mistaken_for,
                                   makes_calls});
            return true;
        }
        const bool is_for_portability =
            (suspect.rule == Rule::platform_register || suspect.rule == Rule::frame_record) &&
            graph_->routines().policy().platform.target != Target::macos;
        cause.found.is_warning = is_for_portability;
        cause.found.tell = telling_of(suspect, path);
        causes_.push_back(std::move(cause));
        return true;
    }

    /// One instruction may lose several registers, and one missing line may stand for a whole prologue or epilogue.
    void add_loss(const Break& found, LostRegister loss) {
        const RegisterHistory& history = loss.history;
        for (FrameCause& known : causes_) {
            if (!known.loss || known.loss->history.mistake != history.mistake) {
                continue;
            }
            const RegisterHistory& other = known.loss->history;
            const bool is_same_omission = history.mistake == Mistake::never_saved ? known.found.rule == found.rule
                                                                                  : known.loss->exit == loss.exit;
            if (other.culprit == history.culprit || is_same_omission) {
                loss.registers |= known.loss->registers;
                if (history.culprit < other.culprit) {
                    known = {found, loss};
                } else {
                    known.loss->registers = loss.registers;
                }
                return;
            }
        }
        causes_.push_back({found, loss});
    }

    [[nodiscard]] Break::Telling telling_of(const LostRegister& loss) const {
        return [loss, is_go = graph_->routine().is_go](const Namer& namer) {
            Story story = tell_lost_register(namer, loss);
            story.fix = is_go ? "use one of R0-R17 or R19-R26, none of which Go expects back" : story.fix;
            story.notes.push_back(text("it leaves at {}", namer.place(loss.exit)));
            return Told{{rule_for_preserving(loss.reg), loss.history.culprit}, story};
        };
    }

    /// The finding points where the story does.
    template <typename Tell>
    static Break::Telling telling(Rule rule, const Tell& tell) {
        return [rule, tell](const Namer& namer) {
            Story story = tell(namer);
            return Told{{rule, story.location.address}, story};
        };
    }

    Break::Telling telling_of(const Suspect& suspect, const PathHistory& path) {
        const Rule rule = suspect.rule;
        const Address pc = suspect.instruction;
        const Address entry = entry_;
        const auto [state, instruction] = path.at_end();
        switch (rule) {
        case Rule::sp_restored:
            has_odd_sp_ |= suspect.amount % 16 != 0;
            return telling(rule, [=, moves = path.writes_of(Register::sp), sp = state.sp()](const Namer& namer) {
                return tell_sp(namer, entry, suspect, sp, moves);
            });
        case Rule::return_address:
            return tell_link(suspect, path);
        case Rule::fpcr_preserved:
            return telling(rule, [=, write = path.writes_of(Register::fpcr).at(0).first](const Namer& namer) {
                return tell_changed_fpcr(namer, entry, write, "", {});
            });
        case Rule::sp_aligned_call:
        case Rule::sp_aligned_access: {
            const auto [culprit, mover] = path.misalignment();
            const Callee& callee = graph_->nodes()[suspect.node].callee;
            const std::string name = callee.name.empty() ? "a routine" : demangled(callee.name);
            const MisalignedUse misuse{pc, rule == Rule::sp_aligned_call ? name : "", culprit, mover,
                                       static_cast<std::uint64_t>(suspect.amount)};
            return telling(rule, [=](const Namer& namer) { return tell_misaligned_sp(namer, misuse); });
        }
        case Rule::below_sp_write:
        case Rule::below_sp_read:
            return telling(rule, [=, access = instruction.memory.value_or(MemoryAccess{})](const Namer& namer) {
                return tell_below_sp(namer, pc, access, static_cast<std::uint64_t>(suspect.amount));
            });
        case Rule::red_zone_across_call:
            return tell_red_zone(suspect, path);
        case Rule::platform_register:
            return telling(rule, [=, is_written = instruction.writes.contains(suspect.reg)](const Namer& namer) {
                return tell_reserved_register(namer, pc, suspect.reg, is_written);
            });
        case Rule::frame_record:
            return telling(rule, [=, write = path.loss_of(Register::fp).history.last_write](const Namer& namer) {
                Story story = tell_bad_frame_record(namer, entry, pc,
                                                    "does not point at a saved x29 with the saved x30 just above it");
                story.location = namer.locate(write);
                return story;
            });
        case Rule::pac_balanced: {
            const Address signed_at = path.last([](Address, const Instruction& each, const FrameState&) {
                return each.signing.action == Signing::Action::sign;
            });
            const Value& link = state[Register::lr];
            const UnbalancedSigning found{pc,
                                          instruction.signing,
                                          link.kind == Value::Kind::signed_link,
                                          link.base % 2 != 0,
                                          link.base == key_of(instruction.signing),
                                          state.sp().address(),
                                          link.address(),
                                          signed_at};
            return telling(rule, [found](const Namer& namer) { return tell_unbalanced_signing(namer, found); });
        }
        case Rule::bti_landing_pad:
            return telling(rule, [=](const Namer& namer) { return tell_missing_pad(namer, suspect.other, pc, {}); });
        case Rule::unwind_info:
            return tell_unwinding(suspect, path, state);
        default:
            return [suspect](const Namer& namer) { return tell_store_above_frame(namer, suspect); };
        }
    }

    static Story tell_sp(const Namer& namer, Address entry, const Suspect& suspect, const Value& sp,
                         std::span<const std::pair<Address, Instruction>> moves) {
        Story story = tell_unrestored_sp(namer, entry, suspect.instruction, suspect.amount);
        if (!sp.is_entry_of(Register::sp)) {
            const bool is_from_fp = sp.is_entry_of(Register::fp);
            story.message = text("{} returns with another sp than it was called with", namer.routine(entry));
            story.fix = is_from_fp
                            ? "sp is taken from x29, which this routine never set: add `mov x29, sp` after the save"
                            : "keep sp in x29 before it is lowered by a computed amount, and restore it from there";
        }
        story.notes.push_back(describe_sp_moves(namer, moves));
        return story;
    }

    static Told tell_store_above_frame(const Namer& namer, const Suspect& suspect) {
        const bool is_by_callee = suspect.rule == Rule::saved_slot_overwrite;
        const Address store = is_by_callee ? suspect.other : suspect.instruction;
        Story story{.message = text("{} stores into its caller's frame", namer.routine(store)),
                    .location = namer.locate(store),
                    .label = is_by_callee ? text("hits the {} that {} saved", name_of(suspect.reg),
                                                 namer.routine(suspect.instruction))
                                          : text("reaches {} past its own frame and arguments",
                                                 counted(static_cast<std::uint64_t>(suspect.amount), "byte")),
                    .fix = "allocate a larger frame, or use a smaller offset"};
        if (is_by_callee) {
            story.calls.callers.push_back({namer.locate(suspect.instruction)});
        }
        return {{suspect.rule, store, is_by_callee ? namer.entry_of(store) : Address{}}, story};
    }

    [[nodiscard]] Break::Telling tell_link(const Suspect& suspect, const PathHistory& path) const {
        const Address exit = suspect.instruction;
        return telling(suspect.rule, [=, entry = entry_, through = suspect.reg,
                                      loss = path.loss_of(Register::lr)](const Namer& namer) {
            const RegisterHistory& history = loss.history;
            if (through == Register::pc) {
                return tell_missing_return(namer, exit);
            }
            Story story = tell_overwritten_link(namer, entry, {});
            Address culprit = history.last_write;
            if (through != Register::lr || !history.last_write) {
                story = tell_wrong_way_back(namer, entry, through);
                culprit = exit;
            } else if (loss.is_by_call) {
                story = tell_lost_link(namer, entry, history);
            } else if (history.restore == history.last_write) {
                story = tell_misloaded_link(namer, entry, history);
                culprit = history.save ? history.culprit : history.restore;
            }
            story.location = namer.locate(culprit);
            story.notes.push_back(text("so from {} it does not get back to its caller", namer.place(exit)));
            return story;
        });
    }

    [[nodiscard]] Break::Telling tell_red_zone(const Suspect& suspect, const PathHistory& path) const {
        const Address store = path.last([&](Address pc, const Instruction& each, const FrameState& state) {
            const Value address =
                each.memory && each.memory->writes ? graph_->evaluator().address_of(state, *each.memory, pc) : Value{};
            return address.is_on_stack() && address.offset <= suspect.amount && each.memory &&
                   suspect.amount < address.offset + each.memory->size;
        });
        const Address call =
            path.last([](Address, const Instruction& each, const FrameState&) { return each.is_call(); });
        return telling(suspect.rule, [=, load = suspect.instruction](const Namer& namer) {
            return tell_red_zone_across_call(namer, store ? store : load, call, load);
        });
    }

    [[nodiscard]] Break::Telling tell_unwinding(const Suspect& suspect, const PathHistory& path,
                                                const FrameState& state) const {
        const Address changed_at = path.last([&](Address, const Instruction& each, const FrameState& before) {
            if (suspect.mismatch == UnwindMismatch::Kind::place_of_register) {
                const bool saves = each.memory && each.memory->writes && each.reads.contains(suspect.reg);
                return saves && before[suspect.reg].all_traces().contains(suspect.reg);
            }
            return suspect.mismatch == UnwindMismatch::Kind::signing ? each.signing.action != Signing::Action::none
                                                                     : each.writes.contains(suspect.reg);
        });
        const Address culprit = changed_at ? changed_at : suspect.instruction;
        const UnwindRows::Table* table = graph_->unwind_rows().table_at(suspect.instruction);
        if (graph_->routine().is_go || table == nullptr) {
            return telling(suspect.rule, [=, stated = suspect.amount, actual = -state.sp().offset](const Namer& namer) {
                return tell_wrong_go_frame_size(namer, culprit, stated, actual);
            });
        }
        const WrongUnwindRow wrong{suspect.instruction,
                                   culprit,
                                   {suspect.mismatch, suspect.reg},
                                   row_at(table->rows, suspect.instruction),
                                   state,
                                   table->entry->compact_encoding != 0};
        return telling(suspect.rule, [wrong](const Namer& namer) { return tell_wrong_unwind_row(namer, wrong); });
    }

    FlowGraph* graph_;
    Address entry_;
    std::vector<Vertex> vertices_;
    std::vector<FrameCause> causes_;
    std::optional<Doubt> doubt_;
    bool has_odd_sp_ = false;
};

} // namespace

Diagnoses diagnose_frame(FlowGraph& graph, std::span<const Suspect> suspects) {
    std::map<std::pair<Rule, Register>, std::vector<Suspect>> groups;
    for (const Suspect& suspect : suspects) {
        const bool is_by_register = suspect.rule <= Rule::frame_pointer_restored;
        const Rule family = suspect.rule == Rule::frame_record ? suspect.rule : family_of(suspect.rule);
        groups[{family, is_by_register ? suspect.reg : Register::none}].push_back(suspect);
    }
    Diagnostician diagnostician(graph);
    for (const auto& [kind, group] : groups) {
        diagnostician.examine(group);
    }
    return diagnostician.conclude();
}

} // namespace abide
