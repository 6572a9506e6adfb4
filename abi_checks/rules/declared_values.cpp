// The rules that need a prototype and no undefined value: argument-extended, result-extended, bool-value,
// indirect-result and caller-frame-write, argument-placement for a slot that cannot be an argument, and a pointer below
// sp that is given to the C library.

#include "abi_checks/rules/rules.hpp"
#include "abi_checks/rules/value_rules.hpp"

namespace abide {
namespace {

void report_at(const Scene& scene, Rule rule, Address instruction, bool is_call, Story story,
               Severity severity = Severity::error) {
    const Address routine = scene.entry_of(instruction);
    scene.context.undefined_uses += severity == Severity::error ? 1 : 0;
    if (scene.has_lost_its_frame(routine)) {
        return;
    }
    scene.context.log.report({rule, instruction, routine, severity}, [&] {
        story.message = text("{} {}", scene.routine(instruction), story.message);
        story.location = scene.locate(instruction);
        story.calls = scene.callers(scene.stack.depth() - (is_call ? 1 : 0));
        if (severity == Severity::warning) {
            story.notes.emplace_back(portability_note);
        }
        return story;
    });
}

/// The register whose save, by the routine that makes the call, lies in the range.
const SaveSite* save_in(const Scene& scene, AddressRange range) {
    for (const SaveRecord& record : scene.stack.saves_of(scene.stack.depth() - 1)) {
        for (const SaveSite& site : record.block->save_sites) {
            if (record.live.contains(site.reg) && record.slot(site).overlaps(range) &&
                !scene.context.slot_overwrites.contains(record.slot(site).start.value)) {
                return &site;
            }
        }
    }
    return nullptr;
}

/// The top frame is the callee's.
bool is_below_sp(const Scene& scene, Address address) {
    return scene.stack.has_exact_bounds && scene.stack.bounds.contains(address) && address < scene.sp &&
           !scene.stack.frames()[scene.stack.depth() - 1].sp_replaced;
}

} // namespace

void check_narrow_integer(const Scene& scene, const Type& type, std::uint32_t bits, bool rest_is_undefined,
                          const Use& use) {
    const Policy& policy = scene.context.policy;
    const bool is_call = use.kind == Use::Kind::argument;
    const char* verb = is_call ? "passes" : "returns";
    const auto unused = static_cast<unsigned>(32 - 8 * type.size);
    const std::uint32_t own = bits << unused >> unused;
    if (type.kind == Type::Kind::boolean && own > 1) {
        return report_at(scene, Rule::bool_value, use.instruction, is_call,
                         {.message = text("{} {} as a bool", verb, own),
                          .label = text("{} must be 0 or 1", use.value_name()),
                          .fix = text("compare, and set {} with `cset`", name_of(*use.piece))});
    }
    const bool binds_here = policy.platform.extends_narrow_integers;
    // Plain char is signed on one platform and not on the other.
    const bool binds_there = policy.also_for && policy.also_for->extends_narrow_integers && !type.is_character;
    const auto extended =
        type.is_signed ? static_cast<std::uint32_t>(static_cast<std::int32_t>(bits << unused) >> unused) : own;
    if ((binds_here || binds_there) && use.piece->reg != Register::none && (rest_is_undefined || bits != extended)) {
        const std::string reg = name_of(use.piece->reg, 4);
        report_at(scene, is_call ? Rule::argument_extended : Rule::result_extended, use.instruction, is_call,
                  {.message = text("{} a value of type {} that is not extended to 32 bits", verb, type.name),
                   .label = rest_is_undefined ? text("the upper bits of {} are undefined", reg)
                                              : text("{} is {:#x}, and should be {:#x}", reg, bits, extended),
                   .notes = {text("on macOS whoever receives {} relies on that", use.value_name())},
                   .fix = text("put `{}xt{} {}, {}` before this", type.is_signed ? 's' : 'u',
                               type.size == 1 ? 'b' : 'h', reg, reg)},
                  binds_here ? Severity::error : Severity::warning);
    }
}

bool report_argument_over_saves(const Scene& scene, const Piece& piece, const Use& use) {
    const Address start = scene.sp + piece.stack_offset;
    const Frame& caller = scene.stack.frames()[scene.stack.depth() - 1];
    if (piece.reg != Register::none || caller.is_root() || caller.call_class == CallClass::private_call) {
        return false;
    }
    const SaveSite* save = save_in(scene, {start, start + piece.size});
    if (save == nullptr && (start + piece.size <= caller.entry_sp || scene.sp >= caller.entry_sp)) {
        return false;
    }
    const Prototype& prototype = use.signature->prototype;
    const bool is_apples_habit =
        use.parameter >= prototype.named_count && scene.context.policy.platform.variadics_on_stack;
    report_at(
        scene, Rule::argument_placement, use.instruction, true,
        {.message = text("calls {} without setting {}", prototype.name, prototype.name_of_parameter(use.parameter)),
         .label = text("it belongs in {}, which {}", name_of(piece),
                       save != nullptr ? text("holds the saved {}", name_of(save->reg)) : "lies above the frame"),
         .fix = text(
             "{}make room with `sub sp, sp, #{}`, and store it at {}",
             is_apples_habit ? "on macOS variadic arguments go on the stack and not in registers: " : "",
             Address{use.signature->layout.stack_size}.rounded_up(scene.context.policy.platform.stack_alignment).value,
             name_of(piece))});
    return true;
}

void check_library_pointer(const Scene& scene, const Piece& piece, bool may_be_written, const Use& use) {
    const Address pointer =
        untagged(piece.reg != Register::none
                     ? scene.cpu().read_address(piece.reg)
                     : scene.memory().try_read<Address>(scene.sp + piece.stack_offset).value_or(Address{}));
    if (may_be_written && scene.stack.bounds.contains(pointer)) {
        scene.context.last_stack_buffer = {use.instruction, pointer};
    }
    const Platform& platform = scene.context.policy.platform;
    if (is_below_sp(scene, pointer + platform.red_zone) && !scene.frame().sp_replaced &&
        scene.is_first_at(Rule::below_sp_write, scene.entry_of(use.instruction), use.instruction)) {
        report_at(scene, may_be_written ? Rule::below_sp_write : Rule::below_sp_read, use.instruction, true,
                  {.message = text("gives {} an address below sp", use.signature->prototype.name),
                   .label = text("{} is sp-{}", use.value_name(), scene.sp - pointer),
                   .notes = {"the callee builds its own frame there"},
                   .fix = "allocate the buffer with `sub sp`, and free it only after the call"});
    }
}

void check_variadic_portability(const Scene& scene, Address call, const Signature& signature) {
    const Policy& policy = scene.context.policy;
    const Prototype& prototype = signature.prototype;
    if (policy.also_for && policy.also_for->variadics_on_stack && !policy.platform.variadics_on_stack &&
        prototype.parameters.size() > prototype.named_count) {
        report_at(scene, Rule::argument_placement, call, true,
                  {.message = text("passes variadic arguments to {} in registers", prototype.name),
                   .label = "on macOS they go on the stack",
                   .fix = "for macOS store each in eight bytes, from [sp] upwards"},
                  Severity::warning);
    }
}

void check_result_address(const Scene& scene, Address call, const Signature& signature, bool is_undefined) {
    const Type& type = *signature.prototype.result;
    const Address start = untagged(scene.cpu().read_address(Register::x8));
    std::string fault;
    if (is_undefined) {
        fault = "x8 has not been set";
    } else if (scene.memory().accessible(start, type.size, Access::write) != type.size) {
        fault = text("x8 is {}, where {} cannot be stored", start, counted(type.size, "byte"));
    } else if (!start.aligned_to(type.alignment)) {
        fault = text("x8 is {}, which is not a multiple of {}", start, type.alignment);
    } else if (is_below_sp(scene, start)) {
        fault = "x8 points below sp";
    } else if (const SaveSite* save = save_in(scene, {start, start + type.size})) {
        fault = text("the {} at x8 reach the saved {}", counted(type.size, "byte"), name_of(save->reg));
        scene.stack.frames()[scene.stack.depth() - 1].damaged |= {save->reg, Register::fp, Register::lr};
    } else {
        return;
    }
    report_at(scene, Rule::indirect_result, call, true,
              {.message = text("calls {} without room for its result", signature.prototype.name),
               .label = fault,
               .fix = text("a {} comes back in memory: reserve {}, and put their address in x8", type.name,
                           counted(type.size, "byte"))});
}

void report_unwritten_result(const Scene& scene, Address exit, const Signature& signature, std::uint64_t offset) {
    report_at(scene, Rule::result_set, exit, false,
              {.message = "returns without setting its result",
               .label = text("nothing was stored at [x8, #{}]", offset),
               .fix = text("a {} is too large for registers: store every member at the address that x8 has on entry",
                           signature.prototype.result->name)});
}

void report_result_overrun(const Scene& scene, Address store, const Signature& signature, std::int64_t reach) {
    const Type& type = *signature.prototype.result;
    if (scene.is_first_at(Rule::indirect_result, scene.entry_of(store), store)) {
        report_at(scene, Rule::indirect_result, store, false,
                  {.message = "stores outside its result",
                   .label = text("ends {} bytes from x8, and a {} has {}", reach, type.name, type.size),
                   .fix = "check the offsets and the sizes of the members"});
    }
}

void report_caller_frame_write(const Scene& scene, Address store, std::uint64_t excess) {
    if (scene.frame().damaged.intersects({Register::sp, Register::fp}) ||
        !scene.is_first_at(Rule::saved_slot_overwrite, scene.frame().entry->start, store)) {
        return;
    }
    report_at(scene, Rule::caller_frame_write, store, false,
              {.message = "stores into its caller's frame",
               .label = text("reaches {} past its own frame and arguments", counted(excess, "byte")),
               .fix = text(
                   "allocate at least {} more, or use a smaller offset",
                   counted(Address{excess}.rounded_up(scene.context.policy.platform.stack_alignment).value, "byte"))});
}

} // namespace abide
