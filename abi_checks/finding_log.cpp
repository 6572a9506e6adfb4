#include "abi_checks/finding_log.hpp"

#include "abi_checks/allowances.hpp"

#include <algorithm>

namespace abide {
Rule family_of(Rule rule) {
    switch (rule) {
    case Rule::callee_saved_fpr:
    case Rule::frame_pointer_restored:
    case Rule::frame_record:
        return Rule::callee_saved_gpr;
    case Rule::sp_aligned_access:
        return Rule::sp_aligned_call;
    case Rule::caller_frame_write:
    case Rule::indirect_result:
        return Rule::saved_slot_overwrite;
    case Rule::below_sp_read:
        return Rule::below_sp_write;
    default:
        return rule;
    }
}

FindingLog::FindingLog(const Policy& policy, const Locator& locator, OwnSink sink)
    : policy_(&policy), locator_(&locator), sink_(std::move(sink)), allowed_(unused_allowances(policy)) {}

bool FindingLog::is_allowed(const Violation& violation) {
    const auto [verdict, is_new] =
        allowed_before_.try_emplace({violation.rule, violation.instruction, violation.routine});
    if (is_new && !allowed_.empty()) {
        verdict->second =
            count_if_allowed(*policy_, allowed_, violation.rule,
                             {locator_->routine_at(violation.routine), locator_->routine_at(violation.instruction)});
    }
    return verdict->second;
}

bool FindingLog::report(const Violation& violation, const std::function<Story()>& tell) {
    const Cause cause{family_of(violation.rule), violation.instruction};
    seen_.insert(cause);
    if (!policy_->enabled || is_allowed(violation)) {
        return false;
    }
    if (const auto known = errors_.find(cause); known != errors_.end()) {
        last_error_ = known->second;
        return true;
    }
    if (violation.severity != Severity::error && waiting_.contains(cause)) {
        return true;
    }
    Finding finding{violation.rule, violation.severity, locator_->locate(violation.routine).function, tell()};
    if (violation.severity == Severity::error) {
        last_error_ = errors_[cause] = findings_.size();
        waiting_.erase(cause);
        publish(std::move(finding));
    } else {
        waiting_.emplace(cause, std::move(finding));
    }
    return true;
}

bool FindingLog::has_seen(Rule rule, Address instruction) const {
    return seen_.contains({family_of(rule), instruction});
}

bool FindingLog::has_reported(Rule rule, Address instruction) const {
    return errors_.contains({family_of(rule), instruction});
}

std::optional<Finding> FindingLog::last_error() const {
    return last_error_ ? std::optional(findings_[*last_error_]) : std::nullopt;
}

void FindingLog::finish() {
    for (auto& [cause, finding] : std::exchange(waiting_, {})) {
        publish(std::move(finding));
    }
}

void FindingLog::forget_errors() {
    findings_.clear();
    errors_.clear();
    last_error_.reset();
    seen_.clear();
}

void FindingLog::publish(Finding finding) {
    sink_(findings_.emplace_back(std::move(finding)));
}

} // namespace abide
