// variant-pcs-saved. A routine of the vector PCS preserves all 128 bits of v8-v23, and one of the SVE PCS all of z8-z23
// and p4-p15. The mark `.variant_pcs` says only that one of them applies, so without a prototype the first is asked
// for. Such calls are few, and compilers get them right. So only hand-written ones are watched, apart from the tracker.
#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

class VariantCalls {
public:
    /// Whether a routine that has been called starts there. Each of its calls has to be heard of.
    [[nodiscard]] bool is_entry(Address block) const { return std::ranges::count(entries_, block) != 0; }
    /// For a block that is about to run, once the tracker has heard of it.
    void on_block(const Scene& scene);
    [[nodiscard]] bool has_open_call() const { return !open_.empty(); }
    void forget_open_calls() { open_.clear(); }

private:
    struct OpenCall {
        Address entry;
        Address return_address;
        Address sp; ///< Tells the threads apart.
        bool is_sve_pcs = false;
        std::vector<ScalableVector> vectors;
        std::vector<Predicate> predicates;
    };

    void begin(const Scene& scene);
    static void finish(const Scene& scene, const OpenCall& call);

    std::vector<Address> entries_;
    std::vector<OpenCall> open_;
};

} // namespace abide
