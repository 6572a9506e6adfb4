#pragma once

#include "abi_checks/policy.hpp"
#include "emulator/modules.hpp"

#include <map>
#include <vector>

namespace abide {

enum class Author : std::uint8_t { unknown, compiler, person };

/// What begins at an address.
enum class Entry : std::uint8_t {
    none,
    local,
    linkable,       ///< Global, weak or hidden.
    own_convention, ///< A helper that a compiler calls by rules of its own.
};

/// Where a piece of code comes from.
struct Origin {
    const Module* module = nullptr; ///< Null for generated code.
    std::uint64_t unit = 0;         ///< The DWARF compilation unit, or 0.
    Author author = Author::unknown;
    Entry entry = Entry::none;
    bool trusted = false; ///< In one of the toolchain's runtime libraries, and those are not being checked.
    bool checks_instructions = false;
};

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
