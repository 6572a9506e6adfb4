#include "abi_checks/rules/variant_pcs.hpp"

#include "abi_checks/code/reach.hpp"
#include "abi_checks/stories/hardening_stories.hpp"

namespace abide {
namespace {

/// A restore of too little comes first, then the first other write, and then a call.
Address culprit_for(const Scene& scene, const std::set<Address>& routine, Register reg, bool is_sve_pcs) {
    std::pair<int, Address> best{3, *routine.begin()};
    for (const Address pc : routine) {
        const Instruction in = scene.decode(pc);
        if (in.writes.contains(reg) || (in.writes_predicates & predicate_bit(reg)) != 0) {
            const bool restores = in.memory && in.memory->base == Register::sp && in.memory->is_plain();
            const bool is_short = restores && !in.is_sve() && (is_sve_pcs || in.memory->data_size < segment_size);
            best = std::min(best, {is_short ? 0 : 1 + static_cast<int>(restores), pc});
        } else if (in.is_call()) {
            best = std::min(best, {2, pc});
        }
    }
    return best.second;
}

} // namespace

VariantCall::VariantCall(const Scene& scene, const Convention& of_callee)
    : convention(&of_callee), entry(scene.block.start), return_address(scene.frame().return_address), sp(scene.sp) {
    for (const Register reg : convention->whole_vectors) {
        vectors.emplace_back(reg, scene.cpu().read_scalable(reg));
    }
    for (unsigned number = 0; number < predicate_count; ++number) {
        if (const Register reg = p_register(number); (convention->saved_predicates & predicate_bit(reg)) != 0) {
            predicates.emplace_back(reg, scene.cpu().predicate(reg));
        }
    }
}

void check_variant_return(const Scene& scene, const VariantCall& call) {
    const bool is_sve_pcs = call.convention->saved_predicates != 0;
    std::vector<Register> changed;
    for (const auto& [reg, before] : call.vectors) {
        const ScalableVector now = scene.cpu().read_scalable(reg);
        // A change of d8-d15 is for callee-saved-fpr to report.
        const bool is_told = call.convention->callee_saved.contains(reg) && now[0][0] != before[0][0];
        if (!is_told && (is_sve_pcs ? now != before : now.front() != before.front())) {
            changed.push_back(reg);
        }
    }
    for (const auto& [reg, before] : call.predicates) {
        if (scene.cpu().predicate(reg) != before) {
            changed.push_back(reg);
        }
    }
    if (changed.empty()) {
        return;
    }
    const std::set<Address> routine = instructions_of(scene.context.machine, scene.context.locator, call.entry);
    std::map<Address, std::vector<Register>> by_culprit;
    for (const Register reg : changed) {
        by_culprit[routine.empty() ? call.entry : culprit_for(scene, routine, reg, is_sve_pcs)].push_back(reg);
    }
    for (const auto& each : by_culprit) {
        scene.context.log.report({Rule::variant_pcs_saved, each.first, call.entry}, [&] {
            return tell_lost_variant_register(
                scene.namer(), {each.first, call.return_address - instruction_size, each.second, is_sve_pcs},
                scene.decode(each.first));
        });
    }
}

} // namespace abide
