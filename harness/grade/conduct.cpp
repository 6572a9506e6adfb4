#include "harness/grade/conduct.hpp"

#include <fnmatch.h>

#include <algorithm>

namespace abide {

namespace {

/// The C library's headers send some calls to variants.
std::string name_in_c(const std::string& symbol) {
    if (symbol.starts_with("__isoc")) {
        return symbol.substr(symbol.find('_', 2) + 1);
    }
    return symbol.starts_with("__") && symbol.ends_with("_chk") && symbol.size() > 6
               ? symbol.substr(2, symbol.size() - 6)
               : symbol;
}

} // namespace

void Conduct::on_trace(const TraceEvent& event) {
    const bool returns = event.kind == TraceEvent::Kind::ret;
    if (returns && event.depth < open_calls_.size()) {
        const auto ends = open_calls_[event.depth];
        if (const auto call = calls_.find(ends);
            call != calls_.end() &&
            std::ranges::count(std::span(open_calls_).first(event.depth).last(std::min(event.depth, 64U)), ends.second,
                               &std::pair<Address, Address>::second) != 0) {
            call->second.is_recursive = true;
        }
    }
    if (event.kind == TraceEvent::Kind::call || event.kind == TraceEvent::Kind::tail_call) {
        open_calls_.resize(event.depth);
        open_calls_.emplace_back(event.site, event.entry);
    }
    if (event.site) {
        calls_.try_emplace({event.site, event.entry}, name_in_c(event.routine), event.enters_library);
    }
}

bool Conduct::is_students(const Location& location) const {
    const bool is_toolchains = location.function == "_start" && location.line == 0;
    return !is_toolchains && std::ranges::count(harness_, location.source_path.lexically_normal()) == 0;
}

void Conduct::judge(const Words& required, const Words& forbidden, const Words& names, const std::string& verb,
                    const Location& location) {
    const auto matches = [&](const std::string& pattern) {
        return std::ranges::any_of(
            names, [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; });
    };
    for (const std::string& pattern : required) {
        if (matches(pattern)) {
            matched_.insert(&pattern);
        }
    }
    for (const std::string& pattern : forbidden) {
        if (matches(pattern) && matched_.insert(&pattern).second) {
            breaches_.push_back({.message = text("{} {} {}, and the lab forbids {}", location.routine(), verb,
                                                 names.front(), pattern == names.front() ? "that" : pattern),
                                 .location = location});
        }
    }
}

void Conduct::inspect(Checker& checker, const Locator& locator) {
    const Requirements& rules = *requirements_;
    for (const auto& [ends, call] : std::exchange(calls_, {})) {
        if (const Location site = locator.locate(ends.first); is_students(site)) {
            has_recursed_ = has_recursed_ || call.is_recursive;
            judge(rules.must_call, rules.must_not_call,
                  call.enters_library ? Words{call.callee, "libc"} : Words{call.callee}, "calls", site);
        }
    }
    for (const AddressRange block :
         rules.concern_instructions() ? checker.take_executed_code() : std::vector<AddressRange>{}) {
        for (Address pc = block.start; pc < block.end; pc = pc + instruction_size) {
            if (const Location place = inspected_.insert(pc).second ? locator.locate(pc) : Location{};
                place.address && is_students(place)) {
                judge(rules.must_use, rules.must_not_use, {place.instruction.substr(0, place.instruction.find(' '))},
                      "uses", place);
            }
        }
    }
}

std::vector<Story> Conduct::breaches(bool is_complete) const {
    std::vector<Story> all = breaches_;
    if (is_complete && requirements_->must_recurse && !has_recursed_) {
        all.push_back(
            {.message = "the lab requires recursion, and no routine was called again before it had returned"});
    }
    for (const auto& [patterns, verb] :
         {std::pair{&requirements_->must_call, "call"}, {&requirements_->must_use, "use"}}) {
        for (const std::string& pattern : *patterns) {
            if (is_complete && !matched_.contains(&pattern)) {
                all.push_back({.message = text("the lab requires your code to {} {}, and in this test it does not",
                                               verb, pattern)});
            }
        }
    }
    return all;
}

} // namespace abide
