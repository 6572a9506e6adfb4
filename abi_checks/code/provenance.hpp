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
    /// Whether it is one of the toolchain's shared libraries, and those are not being checked.
    [[nodiscard]] bool is_runtime_library(const Module& module) const {
        return !module.is_built_in && code_.at(&module).trusted;
    }
    /// Where the object file's section that holds this hand-written code ends. Null if that is not known.
    [[nodiscard]] Address end_of_object(Address address) const;
    /// Whether a direct branch is known to name a local label, even if a global symbol has the same address.
    [[nodiscard]] bool names_local_label(Address branch, Address target) const;
    /// Whether the code at `user`, which works out the address of `target`, is known to do so from a local label.
    [[nodiscard]] bool takes_local_address(Address user, Address target) const;
    /// Whether debug information or the symbol table says that a compiler of C or its kin made the code.
    [[nodiscard]] bool is_compiled(Address address) const;
    [[nodiscard]] bool starts_unwind_table(Address address) const;
    /// Whether the code is a function of <fenv.h>, whose job is to change FPCR.
    [[nodiscard]] bool may_set_fpcr(Address address) const;

private:
    /// A section of an object that abide was given as assembly.
    struct AssembledSection {
        AddressRange range;
        const CodeSection* contents;
    };
    /// All addresses are unslid, and each list is in order.
    struct ModuleCode {
        bool trusted = false;
        std::vector<AddressRange> hand_written; ///< For certain.
        std::vector<ObjectCode> objects;
        std::vector<AssembledSection> assembled;
        mutable std::optional<std::vector<Address>> function_starts;
    };

    static std::vector<AssembledSection> place_sections(const Image& image, std::span<const CodeSection> sections);

    const Policy* policy_;
    const Modules* modules_;
    std::map<const Module*, ModuleCode> code_;
};

} // namespace abide
