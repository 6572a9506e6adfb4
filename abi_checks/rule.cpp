#include "abi_checks/rule.hpp"

#include "support/error.hpp"

#include <algorithm>
#include <array>
#include <vector>

namespace abide {
namespace {

constexpr auto rule_texts = std::to_array<RuleText>({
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
     "into its own body, usually for ever. A last routine with no `ret` at all runs on into whatever comes next.",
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
     "more than it pops.",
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
    {Rule::caller_saved_use, "caller-saved-use",
     "After a call, x0-x18, v0-v7, v16-v31 and the upper halves of v8-v15 are undefined, results aside.",
     "The callee may change any of them. That it happens not to is luck, which the next version of the library ends.\n"
     "It is only a warning if the callee is a routine of the same file that left the value alone. Every call also\n"
     "overwrites x30, so no value can be kept there.",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nmov x9, #1\nbl getpid\ncbz x9, 1f\n1: ldp x29, x30, [sp], #16\nret",
     "str x30, [sp, #-16]!\nmov x9, #1\nstr x9, [sp, #8]\nbl getpid\nldr x9, [sp, #8]\ncbz x9, 1f\n1: ldr x30, [sp], "
     "#16\nret",
     "General-purpose Registers"},
    {Rule::flags_across_call, "flags-across-call", "The condition flags are undefined on entry and after a call.",
     "Nearly every routine compares something. Compare again after the call, or keep the outcome in a callee-saved\n"
     "register.",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\ncmp x0, #0\nbl getpid\nb.eq 1f\n1: ldp x29, x30, [sp], #16\nret",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\ncmp w0, #0\nb.eq 1f\n1: ldp x29, x30, [sp], #16\nret",
     "General-purpose Registers"},
    {Rule::ip_across_veneer, "ip-across-veneer", "x16, x17 and the flags do not survive a branch to a global symbol.",
     "If the target is far away or in a library, the linker puts a veneer or a stub in between, and that uses them. "
     "It\n"
     "happens when the program grows, with no change to this code.",
     "mov x16, #1\nb g\n.globl g\ng: cbz x16, 1f\n1: ret", "mov x9, #1\nb g\n.globl g\ng: cbz x9, 1f\n1: ret",
     "Use of IP0 and IP1 by the linker"},
    {Rule::unpassed_register_use, "unpassed-register-use",
     "A routine must not rely on a register that was not passed to it.",
     "On entry x9-x17, x19-x28 and v8-v31 hold what the caller left there, and so do the argument registers that the\n"
     "prototype does not use. Often that is zero in a test, which hides an accumulator that is never cleared.",
     "add x9, x9, x0\nmov x0, x9\nret", "mov x9, #0\nadd x9, x9, x0\nmov x0, x9\nret", "Parameter passing rules",
     Target::linux_os, "long f(long n)"},
    {Rule::narrow_argument_bits, "narrow-argument-bits",
     "The bits of a register beyond the type of its argument are undefined.",
     "An int in w1 says nothing about the upper half of x1. Callers mostly leave zeros there, until one casts a long\n"
     "or passes a negative number. On Linux this holds for a char or a short too. On macOS those are extended to 32\n"
     "bits.",
     "add x0, x0, #1\nret", "sxtw x0, w0\nadd x0, x0, #1\nret", "Parameter passing rules", Target::linux_os,
     "long f(int n)"},
    {Rule::narrow_result_bits, "narrow-result-bits",
     "The bits of a register beyond the type of a result are undefined.",
     "A function that returns an int sets w0, and may leave anything in the upper half of x0. A negative result is\n"
     "then not negative in 64 bits.",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\ntbnz x0, #63, 1f\n1: ldp x29, x30, [sp], #16\nret",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\ntbnz w0, #31, 1f\n1: ldp x29, x30, [sp], #16\nret",
     "Result return"},
    {Rule::undefined_stack_use, "undefined-stack-use", "A new stack slot is undefined until something is stored in it.",
     "It holds what earlier calls left behind, which changes with the caller, the library and the optimisation level.\n"
     "The usual causes are a wrong offset, and a load that is wider than the store.",
     "sub sp, sp, #16\nstr w0, [sp]\nldr x0, [sp]\ntbz x0, #63, 1f\n1: add sp, sp, #16\nret",
     "sub sp, sp, #16\nstr w0, [sp]\nldr w0, [sp]\ntbz w0, #31, 1f\n1: add sp, sp, #16\nret",
     "Universal stack constraints"},
    {Rule::argument_placement, "argument-placement", "Each argument must be where the callee looks for it.",
     "Integers and pointers go in x0-x7 and floating-point numbers in v0-v7, counted separately, and the rest on the\n"
     "stack. On macOS variadic arguments always go on the stack. abide reads the format of printf and scanf.\n"
     "A routine must not read past its stack arguments: on Linux each takes at least 8 bytes, and macOS packs them.",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\nmov x0, #2\nbl calloc\nldp x29, x30, [sp], #16\nret",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nbl getpid\nmov x0, #2\nmov x1, #8\nbl calloc\nldp x29, x30, [sp], "
     "#16\nret",
     "Parameter passing rules"},
    {Rule::result_set, "result-set", "A routine must set its whole result, on every path.",
     "An integer or a pointer comes back in x0, a floating-point number in v0, a small struct in x0 and x1 or v0-v3,\n"
     "and a large one in the memory at x8.",
     "scvtf d1, x0\nret", "scvtf d0, x0\nret", "Result return", Target::linux_os, "double f(long n)"},
    {Rule::indirect_result, "indirect-result", "A large result goes to the memory at x8, and must stay inside it.",
     "The caller reserves the memory and passes its address in x8, and x0 remains the first argument. The callee need\n"
     "not hand the address back in any register.",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nsub sp, sp, #32\nmov x0, sp\nbl g\nadd sp, sp, #32\nldp x29, x30, [sp], "
     "#16\nret\n.globl g\ng: b getpid",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nsub sp, sp, #32\nmov x8, sp\nbl g\nadd sp, sp, #32\nldp x29, x30, [sp], "
     "#16\nret\n.globl g\ng: stp xzr, xzr, [x8]\nstr xzr, [x8, #16]\nret",
     "Result return", Target::linux_os, "struct big { long a, b, c; }; struct big g(void)"},
    {Rule::argument_extended, "argument-extended", "On macOS, the caller extends a char, a short or a bool to 32 bits.",
     "Compiled code uses the whole w register without looking at it again. On Linux the callee extends it.",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nmov w0, #0xff\nbl _g\nldp x29, x30, [sp], #16\nret\n.globl _g\n_g: ret",
     "stp x29, x30, [sp, #-16]!\nmov x29, sp\nmov w0, #-1\nbl _g\nldp x29, x30, [sp], #16\nret\n.globl _g\n_g: ret",
     "Pass arguments to functions correctly", Target::macos, "void g(signed char c)"},
    {Rule::result_extended, "result-extended", "On macOS, a routine extends a result of less than 32 bits to 32.",
     "Apple's document does not say so, but Clang does it and relies on it.", "add w0, w0, #0xff\nret",
     "add w0, w0, #0xff\nuxtb w0, w0\nret", "Pass arguments to functions correctly", Target::macos,
     "unsigned char f(long n)"},
    {Rule::bool_value, "bool-value", "A bool that is passed or returned must be 0 or 1.",
     "Compiled code tests one bit of it, or adds it up, so 2 is neither true nor false.", "and w0, w0, #4\nret",
     "tst w0, #4\ncset w0, ne\nret", "Arithmetic types", Target::linux_os, "_Bool f(long n)"},
    {Rule::caller_frame_write, "caller-frame-write",
     "A routine must not store above its own frame and its stack arguments.",
     "The caller keeps its variables there. Storing through a pointer that the caller passed is another matter, and "
     "is\n"
     "fine.",
     "stp x29, x30, [sp, #-32]!\nbl g\nldp x29, x30, [sp], #32\nret\n.globl g\ng: sub sp, sp, #16\nstr xzr, [sp, "
     "#32]\nadd sp, sp, #16\nret",
     "stp x29, x30, [sp, #-32]!\nbl g\nldp x29, x30, [sp], #32\nret\n.globl g\ng: sub sp, sp, #48\nstr xzr, [sp, "
     "#32]\nadd sp, sp, #48\nret",
     "Parameter passing rules", Target::linux_os, "void g(void)"},
    {Rule::buffer_bounds, "buffer-bounds", "A routine must stay inside the buffers that it is given.",
     "A load one byte too far works until the buffer ends a page, and a store destroys its neighbour. Only `abide\n"
     "call` and `abide verify` know the bounds of what they pass. Any run finds a scanf into a variable that is too\n"
     "small, such as %ld into a .word, and warns of a system call that fails with EFAULT.",
     "ldr x0, [x0]\nret", "ldr w0, [x0]\nret", "Memory", Target::linux_os, "int f(const int *one)"},
    {Rule::heap_bounds, "heap-bounds",
     "A routine must stay inside a block from malloc, and leave it alone once it is freed.",
     "malloc rounds sizes up, so a node that is too large for its block mostly works, until it damages the next one.\n"
     "This covers hand-written code, and the string and memory functions that it calls. A load of an aligned word or\n"
     "of a vector may reach past the end, as those of string routines do.",
     "str x30, [sp, #-16]!\nmov x0, #8\nbl malloc\nstp xzr, xzr, [x0]\nldr x30, [sp], #16\nret",
     "str x30, [sp, #-16]!\nmov x0, #16\nbl malloc\nstp xzr, xzr, [x0]\nldr x30, [sp], #16\nret", "Memory"},
    {Rule::secret_dependence, "secret-dependence", "A secret must not decide a branch, an address or a division.",
     "Each of these takes a time that depends on the value, so whoever can time the routine learns about the secret.\n"
     "Only `abide call` and `abide verify` check this, for the arguments that `--secret` names.",
     "cbz x0, 1f\nmov x0, #1\n1: ret", "cmp x0, #0\ncset x0, ne\nret", "", Target::linux_os, "long f(long key)"},
    {Rule::code_not_flushed, "code-not-flushed", "Code that is rewritten must be flushed before it runs again.",
     "An Arm core fetches instructions through a cache that stores do not update, so it may go on running the old\n"
     "code. qemu-aarch64 always runs the new code. `__builtin___clear_cache` does the flush.",
     "stp x19, x30, [sp, #-16]!\nmov x0, #0\nmov x1, #4096\nmov x2, #7\nmov x3, #0x22\nmov x4, #-1\nmov x5, #0\n"
     "bl mmap\nmov x19, x0\nldr w1, =0xd65f03c0\nstp w1, w1, [x19]\nblr x19\nldr w1, =0xd503201f\nstr w1, [x19]\n"
     "blr x19\nldp x19, x30, [sp], #16\nret",
     "stp x19, x30, [sp, #-16]!\nmov x0, #0\nmov x1, #4096\nmov x2, #7\nmov x3, #0x22\nmov x4, #-1\nmov x5, #0\n"
     "bl mmap\nmov x19, x0\nldr w1, =0xd65f03c0\nstp w1, w1, [x19]\nblr x19\nldr w1, =0xd503201f\nstr w1, [x19]\n"
     "dc cvau, x19\ndsb ish\nic ivau, x19\ndsb ish\nisb\nblr x19\nldp x19, x30, [sp], #16\nret",
     ""},
    {Rule::variant_pcs_saved, "variant-pcs-saved",
     "A routine of the vector PCS must preserve all of v8-v23, and one of the SVE PCS z8-z23 and p4-p15.",
     "`.variant_pcs` tells callers that they may keep whole vectors in those registers across the call. A routine that "
     "takes\n"
     "or returns one of SVE's types follows the SVE PCS, which abide learns from its prototype.",
     ".variant_pcs f\nmovi v16.4s, #1\nret", ".variant_pcs f\nmovi v24.4s, #1\nret", "Scalable vector registers"},
    {Rule::pac_balanced, "pac-balanced",
     "A return address that is signed must be authenticated, with the same key and the same sp.",
     "`paciasp` puts a signature into the top bits of x30, and `autiasp` takes it out again. If a path leaves out "
     "either,\n"
     "or sp differs between them, the return faults on a core with pointer authentication. On older cores both do "
     "nothing.",
     "paciasp\ncbz x0, 1f\nautiasp\n1: ret", "paciasp\ncbz x0, 1f\nmov x0, #0\n1: autiasp\nret", ""},
    {Rule::bti_landing_pad, "bti-landing-pad",
     "In a file that claims BTI, code that a pointer can reach must begin with a landing pad.",
     "With branch target identification on, an indirect call has to arrive at `bti c` or `paciasp`, and an indirect "
     "jump\n"
     "at `bti j`. Anything else raises SIGILL. A call from another library is an indirect one, through the PLT.",
     "ret\n.section .note.gnu.property, \"a\"\n.long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0 // Claims BTI.",
     "hint #34 // bti c\nret\n.section .note.gnu.property, \"a\"\n.long 4, 16, 5, 0x554e47, 0xc0000000, 4, 1, 0", ""},
    {Rule::unwind_info, "unwind-info", "A routine's unwind table must agree with its code.",
     "C++ exceptions, thread cancellation, debuggers and profilers find the caller's sp and registers through the "
     "table\n"
     "that the .cfi directives make. Where it is wrong they crash or restore junk, and where it is missing they stop.",
     ".cfi_startproc\nstr x30, [sp, #-32]!\n.cfi_def_cfa_offset 16\n.cfi_offset x30, -16\nbl getpid\nldr x30, [sp], "
     "#32\nret\n.cfi_endproc",
     ".cfi_startproc\nstr x30, [sp, #-32]!\n.cfi_def_cfa_offset 32\n.cfi_offset x30, -32\nbl getpid\nldr x30, [sp], "
     "#32\nret\n.cfi_endproc",
     ""},
    {Rule::property_note, "property-note", "Each object should have the notes that the others of its library have.",
     "A linker marks a library for BTI or PAC only if every object claims it, so one assembly file without the note "
     "turns\n"
     "the protection off for all. An object without .note.GNU-stack can make the stack executable. `abide check` warns "
     "of\n"
     "both when it is given several objects.",
     "ret", "ret\n.section .note.GNU-stack, \"\", %progbits", ""},
    {Rule::asm_clobber, "asm-clobber", "Inline assembly must declare each register that it changes, and the flags.",
     "The compiler does not read the assembly. It keeps variables in every register that is no output and is not in "
     "the\n"
     "list of clobbers, so the fault shows only with some versions and options. Only `abide check` checks this, in C "
     "and\n"
     "C++ sources. The examples are C.",
     "__asm__ volatile(\"mov x9, #1\" : :);", "__asm__ volatile(\"mov x9, #1\" : : : \"x9\");", ""},
});

} // namespace

std::span<const RuleText> all_rules() {
    return rule_texts;
}

const RuleText& text_of(Rule rule) {
    return *std::ranges::find(rule_texts, rule, &RuleText::rule);
}

const RuleText& rule_named(std::string_view name, std::string_view subject) {
    if (const auto* found = std::ranges::find(rule_texts, name, &RuleText::name); found != rule_texts.end()) {
        return *found;
    }
    std::vector<std::string> names;
    std::ranges::transform(rule_texts, std::back_inserter(names),
                           [](const RuleText& rule) { return std::string(rule.name); });
    throw Error(std::string(subject), text("there is no rule \"{}\"", name), "use one of " + join(names, ", "));
}

} // namespace abide
