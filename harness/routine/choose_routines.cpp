#include "harness/routine/choose_routines.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Shared libraries do not tell which of their routines are assembly.
std::vector<ObjectSummary> shared_libraries(const std::vector<Unit>& units) {
    std::vector<ObjectSummary> libraries;
    for (const Unit& unit : units) {
        if (!unit.libraries.empty()) {
            libraries.insert(libraries.end(), unit.objects.begin(), unit.objects.end());
        }
    }
    return libraries;
}

} // namespace

std::vector<ChosenRoutine> choose_declared(const RoutineOptions& options, const Definitions& subject) {
    const std::vector<Prototype>& declared = options.run.policy.prototypes;
    std::vector<ChosenRoutine> chosen;
    for (const std::string& name : options.only) {
        if (std::ranges::count(declared, name, &Prototype::name) == 0) {
            throw Error("--routine " + name, "is not declared", "give its declaration with --proto or --header");
        }
        chosen.push_back({name});
    }
    for (const Prototype& each : declared) {
        if (options.only.empty() && (!each.is_from_header || subject.has(each.name))) {
            chosen.push_back({each.name});
        }
    }
    for (const ChosenRoutine& routine : chosen) {
        subject.require(routine.name);
    }
    if (chosen.empty() && declared.size() == 1) {
        subject.require(declared.front().name);
    }
    if (chosen.empty()) {
        throw Error("--header", "declares no routine that the files define",
                    "check the names, and that each has `.globl`; for Apple's underscores pass --target macos");
    }
    return chosen;
}

std::vector<ChosenRoutine> choose_by_spec(const Spec& spec, const RoutineOptions& options,
                                          const std::vector<Unit>& units, const Definitions& subject, Target target) {
    const std::vector<Prototype>& declared = options.run.policy.prototypes;
    std::vector<ChosenRoutine> chosen;
    const Words all = subject.all_global();
    const auto require_match = [&](const std::string& pattern, const std::string& place) {
        if (std::ranges::none_of(
                all, [&](const auto& name) { return entry_for({.patterns = {pattern}}, name).has_value(); })) {
            const Words near = nearest_words(pattern, all);
            throw Error(place, text("the sources define no routine that matches {}", pattern),
                        near.empty() ? "check the name, and that the routine has `.globl`"
                                     : text("did you mean {}?", join(near, " or ")));
        }
    };
    for (const SpecEntry& entry : spec.entries) {
        std::ranges::for_each(entry.patterns, [&](const auto& pattern) { require_match(pattern, entry.place); });
    }
    std::ranges::for_each(options.only, [&](const auto& pattern) { require_match(pattern, "--routine"); });
    std::vector<ObjectSummary> assembled;
    std::ranges::copy_if(objects_of(units), std::back_inserter(assembled),
                         [](const ObjectSummary& each) { return !each.may_be_compiled && !each.code.empty(); });
    const Definitions hand_written(std::move(assembled), target, "");
    const Definitions libraries(shared_libraries(units), target, "");
    for (const std::string& name : all) {
        std::optional<SpecEntry> entry;
        for (auto each = spec.entries.begin(); each != spec.entries.end() && !entry; ++each) {
            entry = entry_for(*each, name);
        }
        const bool is_wanted = options.only.empty() || entry_for({.patterns = options.only}, name);
        if (is_wanted && (entry || hand_written.has(name) ||
                          (libraries.has(name) && std::ranges::count(declared, name, &Prototype::name) != 0))) {
            chosen.push_back({name, std::move(entry)});
        }
    }
    return chosen;
}

} // namespace abide
