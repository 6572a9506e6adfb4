#include "abi_checks/static/survey.hpp"

#include "support/parallel.hpp"

#include <unordered_map>

namespace abide {
namespace {

class Survey {
public:
    Survey(Routines& routines, const SignatureOf& signature_of) : routines_(&routines), signature_of_(&signature_of) {
        for (Routine& routine : routines.all()) {
            enter(routine);
        }
    }

    std::vector<SurveyedRoutine> run() {
        // Summaries could go on changing each other for ever, in theory.
        constexpr int most_rounds = 100;
        for (int round = 0; round < most_rounds && !due_.empty(); ++round) {
            const std::vector<std::size_t> numbers(due_.begin(), due_.end());
            due_.clear();
            for_each_on_all_cores(numbers.size(), [&](std::size_t index) {
                SurveyedRoutine& each = all_[numbers[index]];
                each.check = check_routine(*routines_, *each.routine, *signature_of_);
            });
            for (const std::size_t number : numbers) {
                discover_from(number);
            }
            for (const std::size_t number : numbers) {
                publish_summary(number);
            }
        }
        for (const std::size_t number : due_) {
            all_[number].check = {.doubt = Doubt{"it and its helpers are too tangled to follow", {}}};
        }
        note_uses();
        std::ranges::sort(all_, {}, [](const SurveyedRoutine& each) { return each.routine->entry; });
        return {std::make_move_iterator(all_.begin()), std::make_move_iterator(all_.end())};
    }

private:
    void enter(Routine& routine) {
        numbers_[routine.entry.value] = all_.size();
        due_.insert(all_.size());
        all_.push_back({&routine});
    }

    void discover_from(std::size_t number) {
        const Routine& caller = *all_[number].routine;
        const References& references = all_[number].check.references;
        for (const Address callee : references.callees) {
            callers_[callee.value].push_back(number);
            if (Routine* found = routines_->add(callee)) {
                enter(*found);
            }
        }
        // Hand-written code takes the addresses of its own labels and tables, and C only those of routines.
        for (const Address target : is_compiled(caller) ? references.pointed_to : std::vector<Address>{}) {
            const bool is_inside_function = unwind_entry_at(routines_->view().unwind_entries, target) != nullptr;
            if (Routine* found = is_inside_function && routines_->view().target != Target::macos
                                     ? nullptr
                                     : routines_->add(target)) {
                enter(*found);
            }
        }
    }

    static bool is_compiled(const Routine& routine) { return !routine.is_hand_written && routine.has_unwind_entry; }

    /// A proof for compiled code holds whatever a callee that keeps the convention does.
    void publish_summary(std::size_t number) {
        Routine& routine = *all_[number].routine;
        const Summary& summary = all_[number].check.summary;
        const bool was_helper = routine.summary.conduct == Summary::Conduct::deviates;
        if (std::exchange(routine.summary, summary) == summary) {
            return;
        }
        const bool concerns_all =
            was_helper || summary.conduct == Summary::Conduct::deviates || !summary.stores_above_frame.empty();
        for (const std::size_t caller : callers_[routine.entry.value]) {
            if (concerns_all || all_[caller].routine->is_hand_written || !all_[caller].check.is_proved()) {
                due_.insert(caller);
            }
        }
    }

    SurveyedRoutine* find(Address entry) {
        const auto number = numbers_.find(entry.value);
        return number != numbers_.end() ? &all_[number->second] : nullptr;
    }

    void note_uses() {
        for (const SurveyedRoutine& user : all_) {
            const bool is_by_compiler = is_compiled(*user.routine);
            for (const bool is_call : {true, false}) {
                for (const Address target :
                     is_call ? user.check.references.callees : user.check.references.pointed_to) {
                    if (SurveyedRoutine* used = find(target); used != nullptr && used != &user) {
                        (is_by_compiler ? used->is_used_by_compiled_code : used->is_used_by_assembly) = true;
                        used->is_pointed_to_by_code |= is_by_compiler && !is_call;
                        used->is_called |= is_call;
                    }
                }
            }
        }
        const CodeView& view = routines_->view();
        for (const Reference& pointer : view.pointers) {
            const Region* region = view.region_at(pointer.place);
            const CodeFile* file = view.file_at(pointer.place);
            if (SurveyedRoutine* used = region != nullptr && !region->is_code ? find(pointer.target) : nullptr) {
                used->is_pointed_to_by_data = true;
                used->is_used_by_compiled_code |= !view.image && file != nullptr && !file->is_hand_written;
            }
        }
    }

    Routines* routines_;
    const SignatureOf* signature_of_;
    std::deque<SurveyedRoutine> all_;
    std::unordered_map<std::uint64_t, std::size_t> numbers_;
    std::unordered_map<std::uint64_t, std::vector<std::size_t>> callers_;
    std::set<std::size_t> due_;
};

} // namespace

std::vector<SurveyedRoutine> survey(Routines& routines, const SignatureOf& signature_of) {
    return Survey(routines, signature_of).run();
}

bool is_public(const SurveyedRoutine& surveyed, const Policy& policy) {
    const Routine& routine = *surveyed.routine;
    if (routine.is_special || policy.strict || routine.visibility == Visibility::global) {
        return !routine.is_special;
    }
    if (routine.visibility == Visibility::hidden) {
        return surveyed.is_used_by_compiled_code || !surveyed.is_used_by_assembly;
    }
    // With no symbol and no table, what C points to among the code may be data. Then it has no path to a return.
    const bool may_be_data =
        routine.symbol == nullptr && !routine.has_unwind_entry && !surveyed.check.references.has_exit;
    return routine.is_hand_written ? surveyed.is_used_by_compiled_code : surveyed.is_pointed_to_by_code && !may_be_data;
}

} // namespace abide
