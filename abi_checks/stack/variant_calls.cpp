#include "abi_checks/stack/variant_calls.hpp"

#include "abi_checks/code/reach.hpp"
#include "abi_checks/stories/hardening_stories.hpp"

namespace abide {
namespace {

constexpr RegisterSet kept_vectors = RegisterSet::span(v_register(8), v_register(23));
constexpr unsigned first_kept_predicate = 4;
constexpr unsigned kept_predicates = 12;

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

void VariantCalls::on_block(const Scene& scene) {
    while (!open_.empty()) {
        const auto ending = std::ranges::find_if(open_, [&](const OpenCall& call) {
            return call.return_address == scene.block.start && call.sp == scene.sp;
        });
        if (ending == open_.end()) {
            break;
        }
        finish(scene, *ending);
        open_.erase(ending);
    }
    const Frame& frame = scene.frame();
    if (frame.entry == &scene.block && !frame.is_root() && scene.block.origin.author == Author::person &&
        frame.call_class == CallClass::public_call && frame.entry_sp == scene.sp) {
        begin(scene);
    }
}

void VariantCalls::begin(const Scene& scene) {
    const Frame& frame = scene.frame();
    const Signature* signature = scene.inquiry.signatures.of_call(*frame.call_site, scene.block);
    if (!scene.block.origin.is_variant_pcs && (signature == nullptr || !signature->layout.uses_sve_pcs)) {
        return;
    }
    if (!is_entry(scene.block.start)) {
        entries_.push_back(scene.block.start);
    }
    // A loop may lead back to the entry.
    if (std::ranges::any_of(open_, [&](const OpenCall& call) {
            return call.return_address == frame.return_address && call.sp == scene.sp;
        })) {
        return;
    }
    OpenCall& call = open_.emplace_back(OpenCall{scene.block.start, frame.return_address, scene.sp,
                                                 signature != nullptr && signature->layout.uses_sve_pcs});
    for (const Register reg : kept_vectors) {
        call.vectors.push_back(scene.cpu().read_scalable(reg));
    }
    for (unsigned index = 0; call.is_sve_pcs && index < kept_predicates; ++index) {
        call.predicates.push_back(scene.cpu().predicate(p_register(first_kept_predicate + index)));
    }
}

void VariantCalls::finish(const Scene& scene, const OpenCall& call) {
    std::vector<Register> changed;
    auto before = call.vectors.begin();
    for (const Register reg : kept_vectors) {
        const ScalableVector now = scene.cpu().read_scalable(reg);
        // A change of d8-d15 is for callee-saved-fpr to report.
        const bool is_told = scene.inquiry.policy.platform.callee_saved.contains(reg) && now[0][0] != (*before)[0][0];
        if (!is_told && (call.is_sve_pcs ? now != *before : now.front() != before->front())) {
            changed.push_back(reg);
        }
        ++before;
    }
    for (unsigned index = 0; index < call.predicates.size(); ++index) {
        if (const Register reg = p_register(first_kept_predicate + index);
            scene.cpu().predicate(reg) != call.predicates[index]) {
            changed.push_back(reg);
        }
    }
    const std::set<Address> routine = changed.empty()
                                          ? std::set<Address>{}
                                          : instructions_of(scene.inquiry.machine, scene.inquiry.locator, call.entry);
    std::map<Address, std::vector<Register>> by_culprit;
    for (const Register reg : changed) {
        by_culprit[routine.empty() ? call.entry : culprit_for(scene, routine, reg, call.is_sve_pcs)].push_back(reg);
    }
    for (const auto& each : by_culprit) {
        scene.inquiry.log.report({Rule::variant_pcs_saved, each.first, call.entry}, [&] {
            return tell_lost_variant_register(
                scene.namer(), {each.first, call.return_address - instruction_size, each.second, call.is_sve_pcs},
                scene.decode(each.first));
        });
    }
}

} // namespace abide
