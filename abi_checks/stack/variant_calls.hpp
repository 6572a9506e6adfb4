// The calls of routines with the vector PCS or the SVE PCS. Such calls are few, and compilers get them right. So only
// hand-written callees are watched, apart from the tracker.
#pragma once

#include "abi_checks/placement/signatures.hpp"
#include "abi_checks/rules/variant_pcs.hpp"

namespace abide {

class VariantCalls {
public:
    explicit VariantCalls(Signatures& signatures) : signatures_(&signatures) {}

    /// Whether a routine that has been called starts there. Each of its calls has to be heard of.
    [[nodiscard]] bool is_entry(Address block) const { return std::ranges::count(entries_, block) != 0; }
    /// For a block that is about to run, once the tracker has heard of it.
    void on_block(const Scene& scene);
    [[nodiscard]] bool has_open_call() const { return !open_.empty(); }
    void forget_open_calls() { open_.clear(); }

private:
    void begin(const Scene& scene);
    [[nodiscard]] std::vector<VariantCall>::iterator find(Address return_address, Address sp);

    Signatures* signatures_;
    std::vector<Address> entries_;
    std::vector<VariantCall> open_;
};

} // namespace abide
