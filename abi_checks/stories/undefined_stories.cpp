#include "abi_checks/stories/undefined_stories.hpp"

#include <algorithm>

namespace abide {
namespace {

/// One undefined value that has reached a use.
class Telling {
public:
    using Kind = Event::Kind;

    Telling(const Namer& namer, const Undefined& value, const Use& use)
        : namer_(&namer), taint_(value.taint), event_(value.taint.event), use_(&use) {}

    [[nodiscard]] Address set_at() const {
        const std::size_t index = index_of(set_member(taint_.reg));
        return index < event_->last_writes.size() ? event_->last_writes[index] : Address{};
    }

    /// The entry of the routine that answers for it. Across a call, that is the one which kept the value.
    [[nodiscard]] Address answerable() const {
        if (!is_across_call() || is_never_set()) {
            return namer_->entry_of(event_->kind == Kind::past_arguments ? event_->place : use_->instruction);
        }
        return namer_->entry_of(set_at() ? set_at() : event_->place);
    }

    /// The instruction to change is the first of that routine that computed with the value, used it or passed it on.
    [[nodiscard]] Address culprit() const {
        for (const Address each :
             {taint_.first_reader, use_->instruction, taint_.first_copy, event_->place, set_at()}) {
            if (each && namer_->entry_of(each) == answerable()) {
                return each;
            }
        }
        return use_->instruction;
    }

    [[nodiscard]] Rule rule() const {
        const bool expects_address_back = event_->signature != nullptr && event_->signature->layout.result.by_address &&
                                          (taint_.reg == Register::x0 || taint_.reg == Register::x8);
        if (is_never_set()) {
            return use_->kind == Use::Kind::argument ? Rule::argument_placement : Rule::result_set;
        }
        switch (event_->kind) {
        case Kind::entry:
            return taint_.reg == Register::nzcv ? Rule::flags_across_call : Rule::unpassed_register_use;
        case Kind::narrow_argument:
            return Rule::narrow_argument_bits;
        case Kind::narrow_result:
            return Rule::narrow_result_bits;
        case Kind::veneer:
            return Rule::ip_across_veneer;
        case Kind::fresh_stack:
            return Rule::undefined_stack_use;
        case Kind::past_arguments:
            return Rule::argument_placement;
        default:
            if (expects_address_back) {
                return Rule::indirect_result;
            }
            return taint_.reg == Register::nzcv ? Rule::flags_across_call : Rule::caller_saved_use;
        }
    }

    [[nodiscard]] Story tell() const {
        Story story = is_never_set() ? tell_never_set() : tell_origin();
        const Address instruction = culprit();
        story.location = namer_->locate(instruction);
        story.operand = instruction == use_->instruction ? use_->reg : taint_.reg;
        if (is_across_call() && instruction != use_->instruction &&
            (instruction == event_->place || instruction == set_at())) {
            story.label = text("{} is undefined after {}", reg(), instruction == set_at() ? "the call" : "this call");
        }
        if (taint_.first_copy && taint_.first_copy != instruction) {
            story.notes.push_back(text("{} was copied at {}", reg(), namer_->place(taint_.first_copy)));
        }
        if (instruction != use_->instruction) {
            story.notes.push_back(text("at {} that {}", namer_->place(use_->instruction), consequence()));
        } else if (!is_never_set()) {
            story.notes.push_back(text("here it {}", consequence()));
        }
        return story;
    }

private:
    /// A declared value whose place the routine did not touch at all.
    [[nodiscard]] bool is_never_set() const {
        const bool is_declared = use_->piece != nullptr;
        const bool is_untouched =
            !taint_.has_moved && (event_->kind == Kind::entry || event_->kind == Kind::call) && !set_at();
        return is_declared && (is_untouched || (event_->kind == Kind::fresh_stack && !taint_.first_reader));
    }

    [[nodiscard]] bool is_across_call() const { return event_->kind == Kind::call || event_->kind == Kind::lucky_call; }

    [[nodiscard]] std::string routine() const { return namer_->routine(culprit()); }
    [[nodiscard]] std::string callee() const {
        return event_->signature != nullptr ? event_->signature->prototype.name : namer_->routine(event_->callee);
    }
    [[nodiscard]] std::string reg() const {
        const bool is_upper_half = is_across_call() && standard_pcs.callee_saved.contains(taint_.reg);
        if (taint_.reg == Register::nzcv) {
            return "the flags";
        }
        return is_vector(taint_.reg)
                   ? text("{}v{}", is_upper_half ? "the upper half of " : "", name_of(taint_.reg).substr(1))
                   : name_of(taint_.reg);
    }

    [[nodiscard]] std::string consequence() const {
        switch (use_->kind) {
        case Use::Kind::branch:
            return "decides a branch";
        case Use::Kind::target:
            return "is the target of a jump";
        case Use::Kind::address:
            return "is part of an address";
        case Use::Kind::lanes:
            return "decides which lanes are loaded or stored";
        case Use::Kind::system_call:
            return "is " + use_->what;
        case Use::Kind::output:
            return "is stored in " + use_->what;
        case Use::Kind::restored_register:
            return text("is handed back as the caller's {}", name_of(use_->reg));
        default:
            return "is " +
                   (use_->piece != nullptr ? text("{}, in {}", use_->value_name(), name_of(*use_->piece)) : use_->what);
        }
    }

    [[nodiscard]] std::string why_undefined() const {
        switch (event_->kind) {
        case Kind::entry:
            return text("{} was not passed to {}", reg(), namer_->routine(event_->place));
        case Kind::fresh_stack:
            return text("nothing has been stored in that part of the stack since {} allocated it",
                        namer_->place(event_->place));
        default:
            if (const bool is_plural = taint_.reg == Register::nzcv; set_at()) {
                return text("{} {} set at {}; the call to {} at {} does not preserve {}", reg(),
                            is_plural ? "were" : "was", namer_->place(set_at()), callee(), namer_->place(event_->place),
                            is_plural ? "them" : "it");
            }
            return text("the call to {} at {} does not preserve {}", callee(), namer_->place(event_->place), reg());
        }
    }

    [[nodiscard]] Story tell_never_set() const {
        const std::string place = name_of(*use_->piece);
        const Prototype& prototype = use_->signature->prototype;
        const bool is_result = use_->kind == Use::Kind::result;
        const Type& type = is_result ? *prototype.result : *prototype.parameters[use_->parameter].type;
        Story story{.message = is_result ? text("{} returns without setting its result", routine())
                                         : text("{} calls {} without setting {}", routine(), prototype.name,
                                                prototype.name_of_parameter(use_->parameter)),
                    .label = text("the {} belongs in {}", type.name, place),
                    .notes = {why_undefined()},
                    .fix = text("{} {} before this{}", use_->piece->reg == Register::none ? "store it at" : "set",
                                place, is_result ? ", on every path" : "")};
        if (!is_result && use_->parameter >= prototype.named_count && namer_->platform->variadics_on_stack) {
            story.fix = text("on macOS variadic arguments go on the stack and not in registers: make room with `sub "
                             "sp`, and store this one at {}",
                             place);
        }
        return story;
    }

    [[nodiscard]] Story tell_narrow() const {
        const Signature& signature = *event_->signature;
        const bool is_result = event_->kind == Kind::narrow_result;
        const Type& type =
            is_result ? *signature.prototype.result : *signature.prototype.parameters[event_->parameter].type;
        const Place& place = is_result ? signature.layout.result : signature.layout.arguments[event_->parameter];
        const auto found = std::ranges::find(place.pieces, taint_.reg, &Piece::reg);
        const Piece& piece = found != place.pieces.end() ? *found : place.pieces.front();
        const std::string name =
            is_result ? text("the result of {}", callee()) : signature.prototype.name_of_parameter(event_->parameter);
        const std::uint64_t size = place.is_extended ? 4 : piece.size;
        Story story{.message = text("{} uses more bits of {} than its type has", routine(), name),
                    .label = text("only the low {} bits of {} are defined", 8 * size,
                                  piece.reg == Register::none ? "its slot" : reg()),
                    .notes = {text("{} has the type {}{}", name, type.name,
                                   is_result ? text(", and the call is at {}", namer_->place(event_->place)) : "")},
                    .fix = piece.reg == Register::none ? text("load only its {}", counted(size, "byte"))
                                                       : text("use only {}", name_of(piece))};
        if (piece.reg != Register::none && type.is_whole_number()) {
            const std::string low = name_of(piece.reg, 4);
            const std::string extension =
                size == 4 && !type.is_signed
                    ? text("mov {0}, {0}", low)
                    : text("{}xt{} {}, {}", type.is_signed ? 's' : 'u', std::string_view("?bh?w").at(size),
                           type.is_signed ? name_of(piece.reg) : low, low);
            story.fix = text("extend it first with `{}`{}", extension, size == 4 ? text(", or work with {}", low) : "");
        }
        return story;
    }

    [[nodiscard]] Story tell_unpassed() const {
        Story story{.message = text("{} relies on {}, which {} not passed to it", routine(), reg(),
                                    taint_.reg == Register::nzcv ? "are" : "was"),
                    .label = text("holds whatever was left there before {} was called", namer_->routine(event_->place)),
                    .fix = taint_.reg == Register::nzcv ? "compare first, in this routine"
                                                        : text("give {} a value first", reg())};
        if (const Signature* signature = event_->signature) {
            std::vector<std::string> places;
            for (std::size_t index = 0; index < signature->layout.arguments.size(); ++index) {
                if (const auto& pieces = signature->layout.arguments[index].pieces; !pieces.empty()) {
                    places.push_back(
                        text("{} in {}", signature->prototype.name_of_parameter(index), name_of(pieces.front())));
                }
            }
            story.notes.push_back(places.empty() ? "it takes no arguments" : "it gets " + prose_list(places));
            if (signature->layout.result.by_address && taint_.reg == Register::x0) {
                story.fix = text("a {} is too large for registers: store the result at the address in x8",
                                 signature->prototype.result->name);
            }
        }
        return story;
    }

    [[nodiscard]] Story tell_past_arguments() const {
        const Signature& signature = *event_->signature;
        std::vector<std::string> places;
        for (std::size_t index = 0; index < signature.layout.arguments.size(); ++index) {
            if (const auto& pieces = signature.layout.arguments[index].pieces;
                !pieces.empty() && pieces.front().reg == Register::none) {
                places.push_back(text("{} at {} ({})", signature.prototype.name_of_parameter(index),
                                      name_of(pieces.front()), counted(pieces.front().size, "byte")));
            }
        }
        Story story{.message = text("{} loads an argument from a place where none is passed", routine()),
                    .label =
                        text("reads from {} above where sp was at the call", counted(event_->stack_offset, "byte")),
                    .notes = {places.empty() ? "all its arguments come in registers"
                                             : "on entry it gets " + prose_list(places)},
                    .fix = "check the offset and the size of the load against the prototype"};
        if (!places.empty() && namer_->platform->packs_stack_arguments) {
            story.fix =
                "on macOS each stack argument takes only its own size, not eight bytes: load just that, from there";
        }
        return story;
    }

    [[nodiscard]] Story tell_across_call() const {
        Story story{.message = text("{} relies on {} after a call", routine(), reg()),
                    .label = "undefined since the call",
                    .notes = {why_undefined()},
                    .fix = text("keep the value in one of {}, which you save on entry, or on the stack",
                                is_vector(taint_.reg) ? "d8-d15" : "x19-x28") +
                           (is_vector(taint_.reg) ? "; more than 64 bits need the stack" : "")};
        if (rule() == Rule::indirect_result) {
            story.fix = text("{} does not hand back the address of its result: keep your own copy of it", callee());
        } else if (taint_.reg == Register::nzcv) {
            story.fix = "compare after the call, or keep the outcome with `cset` in one of w19-w28";
        } else if (is_predicate(taint_.reg)) {
            story.fix = text("set {} again after the call, or keep it on the stack with `str` and `ldr`", reg());
        } else if (is_vector(taint_.reg) && standard_pcs.callee_saved.contains(taint_.reg)) {
            story.fix = "only the low 64 bits of v8-v15 survive a call: keep a whole vector on the stack";
        } else if (!set_at()) {
            story.fix = text("set {} after the call; a result comes back in x0 or d0", reg());
        }
        if (event_->kind == Kind::lucky_call) {
            story.notes.push_back(
                text("this is only a warning: {} is part of the same file, and did not change it", callee()));
        }
        return story;
    }

    [[nodiscard]] Story tell_origin() const {
        switch (event_->kind) {
        case Kind::entry:
            return tell_unpassed();
        case Kind::narrow_argument:
        case Kind::narrow_result:
            return tell_narrow();
        case Kind::veneer:
            return {.message = text("{} relies on {} across a branch to {}", routine(), reg(), callee()),
                    .label = "undefined since the branch",
                    .notes = {text(
                        "the linker may route the branch at {} through a veneer, which changes x16, x17 and the flags",
                        namer_->place(event_->place))},
                    .fix = "use another register, or make the target a local label"};
        case Kind::past_arguments:
            return tell_past_arguments();
        case Kind::fresh_stack:
            return {.message = text("{} relies on a stack slot that it has not set", routine()),
                    .label = "holds whatever an earlier call left on the stack",
                    .notes = {why_undefined()},
                    .fix = "store to the slot first, with the same offset and at least the size of the load"};
        default:
            return tell_across_call();
        }
    }

    const Namer* namer_;
    Taint taint_;
    const Event* event_;
    const Use* use_;
};

} // namespace

Blame blame_undefined(const Namer& namer, const Undefined& value, const Use& use) {
    const Telling telling(namer, value, use);
    return {telling.rule(), telling.culprit(), telling.answerable(), telling.set_at()};
}

Story tell_undefined(const Namer& namer, const Undefined& value, const Use& use) {
    return Telling(namer, value, use).tell();
}

} // namespace abide
