#pragma once

#include "abi_checks/finding.hpp"
#include "abi_checks/policy.hpp"

#include <functional>
#include <map>
#include <set>
#include <tuple>

namespace abide {

/// A break that has been detected, and not yet told. Cheap, since it may recur millions of times.
struct Violation {
    Rule rule{};
    Address instruction; ///< The one to change.
    Address routine;     ///< The entry of the routine that answers for it.
    Severity severity = Severity::error;
};

/// Rules that one mistake can break together count as one.
Rule family_of(Rule rule);

/// Lets one finding through for each cause, unless the user allows it.
class FindingLog {
public:
    using Sink = std::function<void(const Finding&)>;
    using OwnSink = std::function<void(Finding&)>; ///< May add to it before it is kept.

    FindingLog(const Policy& policy, const Locator& locator, OwnSink sink);

    /// Calls `tell` only for a new cause. Returns false if the violation is allowed.
    bool report(const Violation& violation, const std::function<Story()>& tell);
    /// Seen counts what was allowed too.
    [[nodiscard]] bool has_seen(Rule rule, Address instruction) const;
    [[nodiscard]] bool has_reported(Rule rule, Address instruction) const;
    /// Passes on the warnings and notes, which wait in case their cause turns out to be an error.
    void finish();
    /// Forgets the findings that it has passed on, so that their causes can be reported again.
    void forget_errors();

    /// The error that was made most recently, for the first time or again.
    [[nodiscard]] std::optional<Finding> last_error() const;
    [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
    [[nodiscard]] const std::vector<AllowedCount>& allowed() const { return allowed_; }

private:
    using Cause = std::pair<Rule, Address>;

    [[nodiscard]] bool is_allowed(const Violation& violation);
    void publish(Finding finding);

    const Policy* policy_;
    const Locator* locator_;
    OwnSink sink_;
    std::vector<Finding> findings_;
    std::vector<AllowedCount> allowed_;
    std::map<std::tuple<Rule, Address, Address>, bool> allowed_before_;
    std::set<Cause> seen_;
    std::map<Cause, std::size_t> errors_; ///< Each with its place in `findings_`.
    std::optional<std::size_t> last_error_;
    std::map<Cause, Finding> waiting_;
};

} // namespace abide
