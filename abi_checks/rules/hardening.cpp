#include "abi_checks/rules/hardening.hpp"

#include "abi_checks/code/reach.hpp"
#include "abi_checks/stories/hardening_stories.hpp"
#include "emulator/engine/interpreter/signature.hpp"

namespace abide {
namespace {

/// The last of them that does that to x30, or else null.
template <typename Addresses>
Address last_that(const Scene& scene, const Addresses& instructions, Signing::Action action) {
    Address found;
    for (const Address pc : instructions) {
        const Signing signing = scene.decode(pc).signing;
        found = signing.action == action && signing.pointer == Register::lr ? pc : found;
    }
    return found;
}

UnbalancedSigning examine_signing(const Scene& scene, const Fault& fault) {
    const Frame& frame = scene.frame();
    const CpuState& state = scene.cpu().state();
    const std::set<Address> routine = instructions_of(scene.context.machine, scene.context.locator, frame.entry->start);
    UnbalancedSigning found{.pc = fault.pc,
                            .sp = {state.read(Register::sp)},
                            .signed_at = last_that(scene, routine, Signing::Action::sign)};
    std::uint64_t link = state.read(Register::lr);
    if (frame.left_by != nullptr && found.signed_at) {
        return {.pc = frame.left_by->last_instruction(),
                .is_signed = true,
                .was_key_b = scene.decode(found.signed_at).signing.uses_key_b(),
                .signed_at = found.signed_at};
    }
    if (fault.kind != Fault::Kind::failed_authentication) {
        // A core without FPAC only spoils the address when it fails to authenticate it.
        const std::vector<Address> block(routine.lower_bound(scene.block.start),
                                         routine.lower_bound(scene.block.end()));
        const Address failed = last_that(scene, block, Signing::Action::authenticate);
        found.pc = failed ? failed : scene.block.last_instruction();
        if (const Signing spoiler = scene.decode(found.pc).signing; found.pc != scene.block.last_instruction()) {
            link ^= signature::of(state, spoiler.key, link, spoiler.modifier == Register::sp ? found.sp.value : 0);
        }
    }
    found.signing = scene.decode(found.pc).signing;
    found.is_signed = (link & signature_bits) != 0;
    found.was_key_b = (link >> signature::position & signature::mark_of(Key::instruction_b)) != 0;
    found.has_same_key = found.was_key_b == found.signing.uses_key_b() &&
                         (!found.signed_at || scene.decode(found.signed_at).signing.modifier == found.signing.modifier);
    if ((link & signature_bits) == signature::of(state, found.signing.key, link, frame.entry_sp.value)) {
        found.sp_when_signed = frame.entry_sp;
    }
    return found;
}

} // namespace

bool is_about_signed_link(const Scene& scene, const Fault& fault) {
    if (fault.kind == Fault::Kind::failed_authentication) {
        return scene.decode(fault.pc).signing.pointer == Register::lr;
    }
    return fault.access == Access::execute && scene.block.exit_register == Register::lr &&
           stripped(fault.pc) != fault.pc && stripped(fault.pc) == scene.frame().return_address;
}

bool report_unbalanced_signing(const Scene& scene, const Fault& fault) {
    if (scene.frame().damaged.contains(Register::sp)) {
        return scene.context.log.last_error().has_value(); // A callee has moved sp, and has been reported for it.
    }
    const UnbalancedSigning found = examine_signing(scene, fault);
    return scene.context.log.report({Rule::pac_balanced, found.pc, scene.frame().entry->start}, [&] {
        Story story = tell_unbalanced_signing(scene.namer(), found);
        story.calls = scene.callers();
        return story;
    });
}

bool report_missing_pad(const Scene& scene, const Fault& fault) {
    const Instruction branch = scene.decode(fault.branch);
    const bool is_call =
        !fault.branch || branch.is_call() || branch.target == Register::x16 || branch.target == Register::x17;
    return scene.context.log.report({Rule::bti_landing_pad, fault.pc, scene.entry_of(fault.pc)}, [&] {
        Story story = tell_missing_pad(scene.namer(), fault.pc, is_call ? Address{} : fault.branch,
                                       fault.branch ? text("{} calls it through a register", scene.place(fault.branch))
                                                    : "the kernel enters it as a signal handler");
        story.calls = scene.callers();
        return story;
    });
}

} // namespace abide
