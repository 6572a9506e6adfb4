#pragma once

#include "abi_checks/code/block.hpp"
#include "abi_checks/placement/libc.hpp"
#include "abi_checks/placement/placement.hpp"
#include "support/recent.hpp"

namespace abide {

/// A prototype, with where its values go.
struct Signature {
    Signature(Prototype declared, const Platform& platform)
        : prototype(std::move(declared)), layout(lay_out_call(prototype, platform)) {}

    Prototype prototype;
    CallLayout layout;
    std::optional<FormatFamily> format;
    bool is_of_library = false; ///< Then it is known to use what its pointers point to.
};

/// `signature` is null if the callee's prototype is not known.
inline const Convention& convention_of(const Origin& callee, const Signature* signature) {
    if (signature != nullptr && signature->layout.uses_sve_pcs) {
        return sve_pcs;
    }
    if (callee.is_variant_pcs) {
        return signature != nullptr ? vector_pcs : unknown_variant_pcs;
    }
    return standard_pcs;
}

/// Finds the prototype of a callee: among those that the user gave, in the debug information, or in the C library.
class Signatures {
public:
    Signatures(const Policy& policy, const AddressSpace& memory) : policy_(&policy), memory_(&memory) {}

    /// Null if none is known.
    const Signature* of_call(const Block& caller, const Block& callee);
    /// Of one call of a function that takes a format.
    const Signature& with_format(const Signature& function, std::string_view format);

    /// For a routine that is known only by its address. It must not have been called yet.
    void declare(Address entry, const Prototype& prototype) { by_entry_.insert_or_assign(entry, prototype); }

    /// As the caller spells it, though a library may have other names for it or none.
    [[nodiscard]] std::string_view name_of_callee(const Block& caller, const Block& callee) const;

private:
    [[nodiscard]] std::optional<Signature> find(const Block& caller, const Block& callee) const;

    const Policy* policy_;
    const AddressSpace* memory_;
    std::map<Address, Prototype> by_entry_;
    std::map<std::pair<const Block*, const Block*>, std::optional<Signature>> by_call_;
    RecentAnswers<std::optional<Signature>, 1024> recent_calls_;
    std::map<std::pair<const Signature*, std::string>, Signature> by_format_;
};

} // namespace abide
