#pragma once

#include "abi_checks/policy.hpp"
#include "emulator/modules.hpp"

#include <map>
#include <vector>

namespace abide {

/// Weighs the evidence that an image holds about its code.
class Provenance {
public:
    Provenance(const Policy& policy, const Modules& modules) : policy_(&policy), modules_(&modules) {}

    /// Returns the ranges in which each instruction has to be watched.
    std::vector<AddressRange> add(const Module& module);
    [[nodiscard]] Origin origin_of(Address address) const;
    /// Whether the code is a function of <fenv.h>, whose job is to change FPCR.
    [[nodiscard]] bool may_set_fpcr(Address address) const;

private:
    struct ModuleCode {
        bool trusted = false;
        std::vector<AddressRange> hand_written; ///< Unslid, in order, and apart.
    };

    const Policy* policy_;
    const Modules* modules_;
    std::map<const Module*, ModuleCode> code_;
};

} // namespace abide
