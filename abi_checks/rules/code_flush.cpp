// code-not-flushed. emulator/memory/instruction_cache.hpp finds the instruction.
#include "abi_checks/rules/code_flush.hpp"

#include "emulator/a64/disassembler.hpp"

namespace abide {

void report_stale_code(const Scene& scene, StaleInstruction stale) {
    const Address branch = scene.block.last_instruction();
    scene.context.log.report({Rule::code_not_flushed, branch, scene.entry_of(branch)}, [&] {
        return Story{
            .message = text("{} runs code that was rewritten and not flushed", scene.routine(branch)),
            .location = scene.locate(branch),
            .label = "a real core may run the old code here",
            .notes = {text("the instruction at {} was `{}` when it last ran, and is now `{}`", stale.place,
                           disassemble(stale.old_word, stale.place),
                           disassemble(word_at(scene.memory(), stale.place), stale.place))},
            .fix = scene.context.policy.platform.target == Target::macos
                       ? "call `sys_icache_invalidate(start, size)` after the last store to the code"
                       : "call `__builtin___clear_cache(start, end)` after the last store to the code; in assembly, "
                         "use `dc cvau` and `ic ivau` on each line, with `dsb ish` after each, and then `isb`",
            .calls = scene.callers()};
    });
}

} // namespace abide
