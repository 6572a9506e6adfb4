#include "abi_checks/static/check_view.hpp"

#include "abi_checks/allowances.hpp"
#include "abi_checks/static/property_notes.hpp"
#include "abi_checks/static/view_namer.hpp"
#include "abi_checks/stories/hardening_stories.hpp"

#include <mutex>

namespace abide {
namespace {

/// The prototypes that the user gave, those in the debug information of compiled code, and the C library's.
class PrototypeFinder {
public:
    PrototypeFinder(const CodeView& view, const Policy& policy) : view_(&view), policy_(&policy) {}

    const Signature* operator()(std::string_view name) {
        const std::scoped_lock lock(mutex_);
        const auto [known, is_new] = signatures_.try_emplace(name);
        auto& signature = known->second;
        if (is_new && !name.empty()) {
            if (std::optional<Prototype> prototype = find(name); prototype && prototype->is_complete()) {
                signature.emplace(std::move(*prototype), policy_->platform);
            }
        }
        return signature ? &*signature : nullptr;
    }

private:
    [[nodiscard]] std::optional<Prototype> find(std::string_view name) const {
        if (const auto given = std::ranges::find(policy_->prototypes, name, &Prototype::name);
            given != policy_->prototypes.end()) {
            return *given;
        }
        for (const CodeFile& file : view_->files) {
            auto declared = file.is_hand_written ? std::nullopt : file.debug_info().prototype_named(name, {});
            if (declared && is_layout_certain(*declared, policy_->platform)) {
                return declared;
            }
        }
        // A routine of the user's own that has such a name need not have its prototype.
        auto function = library_function(name);
        const bool is_own = function && std::ranges::count(view_->symbols.all(), name, &Symbol::name) != 0;
        return function && !is_own ? std::optional(std::move(function->prototype)) : std::nullopt;
    }

    const CodeView* view_;
    const Policy* policy_;
    std::mutex mutex_;
    std::map<std::string_view, std::optional<Signature>> signatures_;
};

/// Places in `file` are given by their lines alone.
std::string describe_path(const Namer& namer, std::span<const Turn> turns, const std::string& file) {
    const auto place = [&](Address address) {
        const Location location = namer.locate(address);
        return location.line != 0 && location.file == file ? text("line {}", location.line) : location.brief();
    };
    constexpr std::size_t most_at_each_end = 5;
    std::vector<std::string> steps;
    for (const Turn& turn : turns) {
        switch (turn.kind) {
        case FlowEdge::Kind::taken:
        case FlowEdge::Kind::not_taken:
            steps.push_back(text("{} {}", turn.kind == FlowEdge::Kind::taken ? "branches at" : "does not branch at",
                                 place(turn.instruction)));
            break;
        case FlowEdge::Kind::table:
            steps.push_back(text("jumps from {} to {}", place(turn.instruction), place(turn.target)));
            break;
        case FlowEdge::Kind::helper:
            steps.push_back(text("enters {} at {}", namer.routine(turn.target), place(turn.instruction)));
            break;
        case FlowEdge::Kind::exception:
            steps.push_back(text("catches an exception from {}", place(turn.instruction)));
            break;
        default:
            break;
        }
    }
    if (steps.size() > 2 * most_at_each_end + 1) {
        steps[most_at_each_end] = text("takes {} more turns", steps.size() - 2 * most_at_each_end);
        steps.erase(steps.begin() + most_at_each_end + 1, steps.end() - most_at_each_end);
    }
    return steps.empty() ? "path: straight on from the entry" : "path: from the entry it " + prose_list(steps);
}

/// Turns the survey into verdicts and findings.
class Judge {
public:
    Judge(const Routines& routines, const ViewCheckOptions& options, LibraryCheck& result)
        : routines_(&routines), view_(&routines.view()), policy_(&routines.policy()), options_(&options),
          namer_(namer_for(routines)), result_(&result) {}

    void judge(std::span<const SurveyedRoutine> all) {
        tables_are_usual_ = are_tables_usual(all);
        for (const auto& [range, found] :
             options_->find_more ? options_->find_more(*routines_) : std::vector<ViewCheckOptions::KnownBreak>{}) {
            explained_.push_back(range);
            report(found, namer_.entry_of(range.start), Severity::error);
        }
        for (const SurveyedRoutine& each : all) {
            judge(each);
        }
        for (auto& [routine, listed] : listed_) {
            listed.verdict = broken_.contains(routine) ? StaticVerdict::broken : listed.verdict;
            listed.reason = listed.verdict == StaticVerdict::unknown ? listed.reason : "";
            result_->routines.push_back(std::move(listed));
        }
        for (Finding& finding : check_property_notes(*view_, namer_)) {
            if (!count_if_allowed(*policy_, result_->allowed, finding.rule,
                                  {routine_symbol_at(*routines_, finding.story.location.address)})) {
                result_->findings.push_back(std::move(finding));
            }
        }
    }

private:
    /// One file by itself says nothing of what the others of its library have.
    [[nodiscard]] bool are_tables_usual(std::span<const SurveyedRoutine> all) const {
        std::map<const CodeFile*, bool> has_tables;
        std::size_t with_table = 0;
        for (const SurveyedRoutine& each : all) {
            has_tables[view_->file_at(each.routine->entry)] |= each.routine->has_unwind_entry;
            with_table += each.routine->has_unwind_entry ? 1 : 0;
        }
        const auto files_with_tables =
            static_cast<std::size_t>(std::ranges::count_if(has_tables, [](const auto& file) { return file.second; }));
        return view_->image ? 2 * with_table >= all.size()
                            : has_tables.size() > 1 && 2 * files_with_tables >= has_tables.size();
    }

    void judge(const SurveyedRoutine& surveyed) {
        const Routine& routine = *surveyed.routine;
        const RoutineCheck& check = surveyed.check;
        const bool is_bound = is_public(surveyed, *policy_);
        if (!is_bound && !is_listed_though_private(surveyed)) {
            return;
        }
        CheckedRoutine& listed = listed_[routine.entry] = describe(routine, check);
        if (check.doubt) {
            listed.verdict = StaticVerdict::unknown;
            listed.reason =
                replaced(check.doubt->reason, "{}", check.doubt->place ? namer_.place(check.doubt->place) : "");
        }
        for (const Break& found : check.breaks) {
            // A table has to be right whoever calls the routine.
            const bool counts =
                is_bound || (found.rule == Rule::unwind_info && routine.summary.conduct == Summary::Conduct::conforms);
            if (counts) {
                report(found, routine.entry, found.is_warning ? Severity::warning : Severity::error);
            }
            listed.verdict = StaticVerdict::unknown;
            listed.reason =
                text("it does not keep {} at {}{}", text_of(found.tell(namer_).first.rule).name,
                     namer_.place(found.instruction), counts ? "" : ", and nothing shows that it is public");
        }
        if (is_bound || surveyed.is_pointed_to_by_data) {
            check_landing_pad(surveyed);
        }
        if (const Address call = check.references.first_call;
            call && is_bound && tables_are_usual_ && !routine.has_unwind_entry) {
            const auto tell = [call](const Namer& namer) {
                return std::pair(Violation{Rule::unwind_info, call}, tell_missing_unwind_table(namer, call));
            };
            report({.rule = Rule::unwind_info, .tell = tell, .has_path = false}, routine.entry, Severity::warning);
        }
    }

    /// A helper that is followed is judged as a part of its callers. They take any other private routine on trust, so
    /// that one needs a verdict of its own.
    [[nodiscard]] static bool is_listed_though_private(const SurveyedRoutine& surveyed) {
        const Routine& routine = *surveyed.routine;
        const bool is_taken_on_trust = surveyed.is_called && surveyed.is_used_by_compiled_code;
        const bool is_followed = routine.summary.conduct == Summary::Conduct::deviates ||
                                 (!is_taken_on_trust && (routine.is_hand_written ||
                                                         (!routine.has_unwind_entry && !surveyed.check.is_proved())));
        const bool is_helper = routine.is_special || (is_followed && routine.visibility == Visibility::local &&
                                                      !surveyed.is_pointed_to_by_data);
        return !is_helper;
    }

    [[nodiscard]] CheckedRoutine describe(const Routine& routine, const RoutineCheck& check) const {
        const CodeFile* file = view_->file_at(routine.entry);
        CheckedRoutine listed{.name = routine.symbol != nullptr ? std::string(routine.symbol->name)
                                                                : text("{}", routine.entry),
                              .file = file != nullptr ? file->name : "",
                              .address = view_->image ? routine.entry : Address{},
                              .is_hand_written = routine.is_hand_written};
        for (const auto& [extension, instruction] : check.references.extensions) {
            if (options_->cpu != nullptr && !options_->cpu->has(extension)) {
                listed.missing_extensions.emplace_back(name_of(extension));
            }
        }
        return listed;
    }

    void check_landing_pad(const SurveyedRoutine& surveyed) {
        const Address entry = surveyed.routine->entry;
        const CodeFile* file = view_->file_at(entry);
        const bool is_pointed_to = surveyed.is_pointed_to_by_code || surveyed.is_pointed_to_by_data;
        const bool is_global = surveyed.routine->visibility == Visibility::global;
        const Instruction first = instruction_at(*view_, entry);
        const bool is_of_table = first.landing_pad == LandingPad::jumps && !is_global;
        if (file == nullptr || !file->has_landing_pads || (!is_global && !is_pointed_to) || accepts_call(first) ||
            is_of_table) {
            return;
        }
        const auto tell = [=](const Namer& namer) {
            return std::pair(Violation{Rule::bti_landing_pad, entry},
                             tell_missing_pad(namer, entry, {}, is_global ? "it is global" : "its address is taken"));
        };
        report({.rule = Rule::bti_landing_pad, .tell = tell, .has_path = false}, entry, Severity::error);
    }

    void report(const Break& found, Address checked, Severity severity) {
        auto [violation, story] = found.tell(namer_);
        const Address routine = violation.routine ? violation.routine : checked;
        const bool is_explained =
            found.rule != Rule::asm_clobber &&
            std::ranges::any_of(explained_, [&, culprit = violation.instruction](AddressRange range) {
                return range.contains(culprit);
            });
        if (severity == Severity::error) {
            broken_.insert(routine);
        }
        if (is_explained || !causes_.emplace(family_of(violation.rule), violation.instruction).second ||
            count_if_allowed(
                *policy_, result_->allowed, violation.rule,
                {routine_symbol_at(*routines_, routine), routine_symbol_at(*routines_, violation.instruction)})) {
            return;
        }
        if (found.has_path) {
            story.notes.push_back(describe_path(namer_, found.path, story.location.file));
        }
        if (found.is_warning && (found.rule == Rule::platform_register || found.rule == Rule::frame_record)) {
            story.notes.emplace_back(portability_note);
        }
        result_->findings.push_back({violation.rule, severity, namer_.locate(routine).function, std::move(story)});
    }

    const Routines* routines_;
    const CodeView* view_;
    const Policy* policy_;
    const ViewCheckOptions* options_;
    Namer namer_;
    LibraryCheck* result_;
    bool tables_are_usual_ = false;
    std::vector<AddressRange> explained_;
    std::map<Address, CheckedRoutine> listed_;
    std::set<Address> broken_;
    std::set<std::pair<Rule, Address>> causes_;
};

} // namespace

void check_view(const CodeView& view, const Policy& policy, const ViewCheckOptions& options, LibraryCheck& result) {
    Routines routines(view, policy);
    PrototypeFinder prototypes(view, policy);
    const std::vector<SurveyedRoutine> all = survey(routines, std::ref(prototypes));
    Judge(routines, options, result).judge(all);
}

} // namespace abide
