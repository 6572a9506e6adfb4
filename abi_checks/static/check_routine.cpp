#include "abi_checks/static/check_routine.hpp"

namespace abide {
namespace {

RegisterSet registers_to_watch(std::span<const Suspect> suspects) {
    RegisterSet watched;
    for (const Suspect& suspect : suspects) {
        watched.add(suspect.rule == Rule::return_address ? Register::lr : suspect.reg);
    }
    return watched - RegisterSet{Register::sp};
}

bool is_about_preserving(const Break& found) {
    return found.rule <= Rule::sp_aligned_access || found.rule == Rule::fpcr_preserved ||
           found.rule == Rule::pac_balanced;
}

class RoutineChecker {
public:
    RoutineChecker(const Routines& routines, const Routine& routine, const SignatureOf& signature_of)
        : routines_(&routines), routine_(&routine), signature_of_(&signature_of) {
        for (const Symbol& alias : routines.view().symbols.all_at(routine.entry)) {
            signature_ = signature_ == nullptr && routine.is_hand_written && alias.visibility != Visibility::local
                             ? signature_of(alias.name)
                             : signature_;
        }
    }

    /// SVE's vectors have 16 to 256 bytes. A frame has to be right for each length.
    RoutineCheck check(bool follows_helpers) {
        FlowOptions options{.convention = routine_->is_go ? &go_abi0 : &standard_pcs,
                            .follows_helpers = follows_helpers};
        RoutineCheck result = check_with(options);
        while (is_scalable_ && result.is_proved() && options.vector_size < 256) {
            options.vector_size *= 2;
            result = check_with(options);
        }
        return result;
    }

    bool is_tangled = false;

private:
    RoutineCheck check_with(FlowOptions options) {
        std::optional<FlowGraph> graph(std::in_place, *routines_, *routine_, options);
        FrameEvidence evidence = check_frame(*graph, signature_);
        is_scalable_ = graph->is_scalable();
        is_tangled = graph->nodes().front().obstacle == Obstacle::too_tangled;
        if (!is_tangled && (evidence.doubt || !evidence.suspects.empty())) {
            options.is_fine = true;
            options.watched = registers_to_watch(evidence.suspects);
            graph.emplace(*routines_, *routine_, options);
            FrameEvidence finer = check_frame(*graph, signature_);
            if (graph->nodes().front().obstacle == Obstacle::too_tangled) {
                finer.references = std::move(evidence.references);
            }
            evidence = std::move(finer);
        }
        RoutineCheck result{std::move(evidence.summary), std::move(evidence.references), {}, evidence.doubt};
        if (!evidence.suspects.empty()) {
            add(result, diagnose_frame(*graph, evidence.suspects));
        }
        result.summary.conduct = result.doubt ? Summary::Conduct::unknown : Summary::Conduct::conforms;
        if (std::ranges::any_of(result.breaks, is_about_preserving)) {
            result.summary.conduct = Summary::Conduct::deviates;
        }
        const bool has_lost_frame = std::ranges::count(result.breaks, Rule::sp_restored, &Break::rule) != 0;
        if (routine_->is_hand_written && !routine_->is_go && !has_lost_frame) {
            Diagnoses values = check_undefined_values(*graph, signature_, *signature_of_);
            // A return address that waits in a scratch register is one mistake, and not two.
            std::erase_if(result.breaks, [&](const Break& found) {
                return found.rule == Rule::return_address &&
                       std::ranges::count(values.breaks, found.instruction, &Break::instruction) != 0;
            });
            add(result, std::move(values));
        }
        return result;
    }

    static void add(RoutineCheck& result, Diagnoses diagnoses) {
        std::ranges::move(diagnoses.breaks, std::back_inserter(result.breaks));
        result.doubt = result.doubt ? result.doubt : diagnoses.doubt;
    }

    const Routines* routines_;
    const Routine* routine_;
    const SignatureOf* signature_of_;
    const Signature* signature_ = nullptr;
    bool is_scalable_ = false;
};

} // namespace

RoutineCheck check_routine(const Routines& routines, const Routine& routine, const SignatureOf& signature_of) try {
    if (UnwindRows(routines.view()).contradicts(FrameState(), routine.entry)) {
        return {.summary = {Summary::Conduct::unknown},
                .doubt = Doubt{"its unwind table says that it is not entered by a call", {}}};
    }
    RoutineChecker checker(routines, routine, signature_of);
    RoutineCheck result = checker.check(routine.is_hand_written);
    // In a stripped file, code with no unwind table may be hand-written too, and may rely on what its helpers do.
    const bool may_need_helpers =
        !routine.is_hand_written && !routine.has_unwind_entry && !result.is_proved() && !checker.is_tangled;
    if (may_need_helpers || (routine.is_hand_written && checker.is_tangled)) {
        RoutineCheck other = checker.check(!routine.is_hand_written);
        return checker.is_tangled ? result : other;
    }
    return result;
} catch (const Error&) {
    return {.summary = {Summary::Conduct::unknown}, .doubt = Doubt{"its unwind table is damaged", {}}};
}

} // namespace abide
