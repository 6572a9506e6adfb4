#pragma once

#include "abi_checks/dynamic/checker.hpp"
#include "harness/grade/lab.hpp"

namespace abide {

/// Judges how a student's code went about one test: what it called, and which instructions it ran.
class Conduct {
public:
    /// Code from the `harness` sources is not the student's.
    Conduct(const Requirements& requirements, std::span<const Path> harness)
        : requirements_(&requirements), harness_(harness) {}

    void on_trace(const TraceEvent& event);
    /// After each call or run, while its program is still loaded.
    void inspect(Checker& checker, const Locator& locator);

    /// What was forbidden and done. With `is_complete`, also what was required and never done.
    [[nodiscard]] std::vector<Story> breaches(bool is_complete) const;
    [[nodiscard]] bool is_students(const Location& location) const;

private:
    struct Call {
        std::string callee;
        bool enters_library = false;
        bool is_recursive = false; ///< And it has returned, which a loop made of `bl` never does.
    };

    void judge(const Words& required, const Words& forbidden, const Words& names, const std::string& verb,
               const Location& location);

    const Requirements* requirements_;
    std::span<const Path> harness_;
    std::vector<std::pair<Address, Address>> open_calls_; ///< Their sites and entries.

    std::map<std::pair<Address, Address>, Call> calls_; ///< By site and entry, since the last inspection.
    std::set<Address> inspected_;
    std::set<const std::string*> matched_;
    std::vector<Story> breaches_;
    bool has_recursed_ = false;
};

} // namespace abide
