// Where hand-written code can load and store with no rule having anything to say, as generated code tests it.
//
// A routine mostly keeps each pointer in one register. So there is one range for loads and one for stores through each
// base register. After the tracker has seen an access, its range becomes the largest around it that is harmless: the
// block from malloc, the buffer of the routine under test, or the defined bytes between two save slots. A range is
// dropped when anything changes that it rests on.
#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

class ValueFlow;

class SafeRanges {
public:
    struct Entry {
        AddressRange range;
        /// All ones if the values in it are followed. Then it is not safe for a store of an undefined value, or for a
        /// load of a callee-saved register.
        std::uint32_t is_followed = 0;
    };
    using Table = std::array<Entry, 64>;

    explicit SafeRanges(Table& table) : table_(&table) {}

    /// A literal shares its entry with x30.
    static std::size_t index_of(const MemoryAccess& access) {
        return (access.writes ? 32 : 0) +
               abide::index_of(access.base == Register::pc ? Register::lr : access.base) % 32;
    }

    [[nodiscard]] bool holds(const MemoryAccess& access, AddressRange bytes) const {
        return (*table_)[index_of(access)].range.holds(bytes);
    }
    /// `values` is null where they are not followed.
    void learn(const Scene& scene, const ValueFlow* values, const MemoryAccess& access, AddressRange bytes);
    /// Drops the ranges that no longer hold.
    void revise(const Scene& scene, const ValueFlow* values);
    /// For a change of sp or of the frames.
    void forget_stack() { forget(on_stack_); }

private:
    /// What all the ranges rest on.
    struct Premises {
        std::uint64_t heap_changes = 0;
        std::uint64_t buffer_changes = 0;
        Address stack_start;
        Address stack_end;
        bool sees_every_store = false;

        friend bool operator==(const Premises&, const Premises&) = default;
    };
    /// What those on the stack rest on besides.
    struct StackPremises {
        std::uint64_t undefined_marks = 0;
        RegisterSet pointers;
        bool uses_red_zone = false;

        friend bool operator==(const StackPremises&, const StackPremises&) = default;
    };

    void forget(std::uint64_t entries);

    Table* table_;
    // A bit for each entry.
    std::uint64_t in_use_ = 0;
    std::uint64_t on_stack_ = 0;
    Premises premises_;
    StackPremises stack_premises_;
};

} // namespace abide
