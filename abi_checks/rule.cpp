#include "abi_checks/rule.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace abide {
namespace {

constexpr auto rules = std::to_array<RuleText>({
    {Rule::callee_saved_gpr, "callee-saved-gpr", "x19-x28 must hold at the return what they held at the call.",
     "Callers keep their variables in these registers across calls. A routine that changes one corrupts a variable\n"
     "of some caller, perhaps only in an optimised build. All 64 bits count, so saving w19 is not enough.",
     "add x19, x0, #7\nmov x0, x19\nret", "str x19, [sp, #-16]!\nadd x19, x0, #7\nmov x0, x19\nldr x19, [sp], #16\nret",
     "General-purpose Registers"},
    {Rule::callee_saved_fpr, "callee-saved-fpr", "d8-d15 must hold at the return what they held at the call.",
     "These are the low 64 bits of v8-v15, and callers keep floating-point variables there. The upper halves are\n"
     "free, and so are v0-v7 and v16-v31.",
     "movi v8.16b, #1\nret", "str d8, [sp, #-16]!\nmovi v8.16b, #1\nldr d8, [sp], #16\nret",
     "SIMD and Floating-Point registers"},
    {Rule::frame_pointer_restored, "frame-pointer-restored", "x29 must hold at the return what it held at the call.",
     "The caller may reach its variables through x29 and reset sp from it, and debuggers follow it to list the calls.",
     "str x30, [sp, #-16]!\nmov x29, sp\nldr x30, [sp], #16\nret",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nldp x29, x30, [sp], #16\nret", "General-purpose Registers"},
    {Rule::sp_restored, "sp-restored", "sp must be at the return what it was at the call.",
     "The caller finds its variables and its own return address at fixed offsets from sp.",
     "sub sp, sp, #32\nadd sp, sp, #16\nret", "sub sp, sp, #32\nadd sp, sp, #32\nret", "General-purpose Registers"},
    {Rule::return_address, "return-address", "A routine must return to the address that x30 held at the call.",
     "Every `bl` overwrites x30, so a routine that calls another must save it first. Otherwise its `ret` goes back\n"
     "into its own body, usually for ever. This finding ends the run.",
     "bl getpid\nret", "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\nldp x29, x30, [sp], #16\nret",
     "Subroutine calls"},
    {Rule::sp_aligned_call, "sp-aligned-call", "sp must be a multiple of 16 at a call to a public routine.",
     "The callee uses sp as it finds it, and hardware raises SIGBUS at the first access through a misaligned sp:\n"
     "inside the callee, far from the cause. qemu-aarch64 does not check this.",
     "str x30, [sp, #-16]!\nsub sp, sp, #8\nbl getpid\nadd sp, sp, #8\nldr x30, [sp], #16\nret",
     "str x30, [sp, #-16]!\nsub sp, sp, #16\nbl getpid\nadd sp, sp, #16\nldr x30, [sp], #16\nret",
     "Stack constraints at a public interface"},
    {Rule::sp_aligned_access, "sp-aligned-access",
     "sp must be a multiple of 16 whenever a load or store uses it as the base.",
     "Hardware raises SIGBUS otherwise, whatever the offset. qemu-aarch64 does not check this. Between accesses sp\n"
     "may have any value.",
     "str x0, [sp, #-8]!\nstr x1, [sp, #-8]!\nadd sp, sp, #16\nret", "stp x1, x0, [sp, #-16]!\nadd sp, sp, #16\nret",
     "Universal stack constraints"},
    {Rule::below_sp_write, "below-sp-write", "Nothing may be stored on the stack below sp.",
     "Linux has no red zone: the kernel builds a signal's frame directly below sp, at any instruction, and the next\n"
     "call builds its frame there too. macOS leaves the 128 bytes below sp alone, and there the rule begins below "
     "those.",
     "str x0, [sp, #-16]\nret", "sub sp, sp, #16\nstr x0, [sp]\nadd sp, sp, #16\nret", "Universal stack constraints"},
    {Rule::below_sp_read, "below-sp-read", "Nothing may be loaded from the stack below sp.",
     "What lies there can be replaced by a signal's frame at any instruction, so the load works nearly always.",
     "str x0, [sp, #-16]!\nadd sp, sp, #16\nldr x0, [sp, #-16]\nret",
     "str x0, [sp, #-16]!\nldr x0, [sp]\nadd sp, sp, #16\nret", "Universal stack constraints"},
    {Rule::saved_slot_overwrite, "saved-slot-overwrite",
     "A routine must not store over the registers that a caller saved.",
     "Just above a routine's frame lie its caller's frame record and saved registers. The caller reloads them much\n"
     "later, and goes wrong then.",
     "sub sp, sp, #16\nstr x0, [sp, #16]\nadd sp, sp, #16\nret",
     "sub sp, sp, #32\nstr x0, [sp, #16]\nadd sp, sp, #32\nret", "Scope"},
    {Rule::fpcr_preserved, "fpcr-preserved", "FPCR must hold at the return what it held at the call.",
     "FPCR sets the rounding mode and flush-to-zero for all floating-point code that follows. Only the functions of\n"
     "<fenv.h>, such as fesetround, may leave it changed.",
     "mrs x9, fpcr\norr x10, x9, #0xc00000\nmsr fpcr, x10\nret",
     "mrs x9, fpcr\norr x10, x9, #0xc00000\nmsr fpcr, x10\nmsr fpcr, x9\nret", "SIMD and Floating-Point registers"},
    {Rule::sp_in_bounds, "sp-in-bounds", "sp must stay inside the stack.",
     "It leaves the stack through recursion that does not end, a frame larger than the stack, or a loop that pushes\n"
     "more than it pops. This finding ends the run.",
     "1: str x0, [sp, #-16]!\nb 1b", "str x0, [sp, #-16]!\nldr x0, [sp], #16\nret", "Universal stack constraints"},
    {Rule::platform_register, "platform-register", "On macOS, x18 and w18 must not be used at all.",
     "The system may change x18 at any instruction, so the code works until a context switch comes at the wrong\n"
     "moment. Saving and restoring it does not help. On Linux it is an ordinary scratch register.",
     "add x18, x0, #7\nmov x0, x18\nret", "add x9, x0, #7\nmov x0, x9\nret",
     "Respect the purpose of specific CPU registers", Target::macos},
    {Rule::frame_record, "frame-record", "On macOS, x29 must point at a frame record whenever a routine makes a call.",
     "A frame record is the caller's x29 with the return address just above it. Crash reports, profilers and\n"
     "debuggers follow the chain of them. A routine that leaves x29 alone needs none. Linux does not require one.",
     "stp x29, x30, [sp, #-16]!\nsub sp, sp, #16\nmov x29, sp\nbl _getpid\nadd sp, sp, #16\nldp x29, x30, [sp], "
     "#16\nret",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nsub sp, sp, #16\nbl _getpid\nadd sp, sp, #16\nldp x29, x30, [sp], "
     "#16\nret",
     "Respect the purpose of specific CPU registers", Target::macos},
    {Rule::red_zone_across_call, "red-zone-across-call", "On macOS, data below sp does not survive a call.",
     "The 128 bytes below sp are safe from signals, but the callee builds its frame there. Only a routine that calls\n"
     "nothing can keep its variables in them.",
     "str x30, [sp, #-16]!\nstr x0, [sp, #-8]\nbl _getpid\nldr x0, [sp, #-8]\nldr x30, [sp], #16\nret",
     "str x30, [sp, #-16]!\nstr x0, [sp, #8]\nbl _getpid\nldr x0, [sp, #8]\nldr x30, [sp], #16\nret",
     "Respect the stack's red zone", Target::macos},
});

} // namespace

std::span<const RuleText> all_rules() {
    return rules;
}

const RuleText& text_of(Rule rule) {
    return *std::ranges::find(rules, rule, &RuleText::rule);
}

const RuleText& rule_named(std::string_view name, std::string_view subject) {
    if (const auto* found = std::ranges::find(rules, name, &RuleText::name); found != rules.end()) {
        return *found;
    }
    std::vector<std::string> names;
    std::ranges::transform(rules, std::back_inserter(names),
                           [](const RuleText& rule) { return std::string(rule.name); });
    throw Error(std::string(subject), text("there is no rule \"{}\"", name), "use one of " + join(names, ", "));
}

} // namespace abide
