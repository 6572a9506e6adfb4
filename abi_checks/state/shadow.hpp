#pragma once

// Which bits of the registers and the stack are undefined, and why.

#include "abi_checks/code/step.hpp"

#include <cstdlib>
#include <map>
#include <unordered_map>

namespace abide {

struct Event;

/// Where undefined bits come from. A register has one for all of its bits.
struct Taint {
    const Event* event = nullptr;
    Address first_reader;          ///< The first instruction that computed with them, as opposed to moving them.
    Address first_copy;            ///< The instruction that moved them on from where the event left them.
    Register reg = Register::none; ///< That the event left undefined; none for the stack.
    bool has_moved = false;
};

struct Undefined {
    Bits bits = 0;
    Taint taint;
};

/// The same for a whole z register. The bits of a predicate, or of a smaller register, come first.
struct ScalableUndefined {
    ScalableVector bits{};
    Taint taint;

    /// `size` is at most 16.
    [[nodiscard]] Undefined bytes(unsigned offset, unsigned size) const;
    void add_bytes(unsigned offset, unsigned size, const Undefined& part);
};

class ShadowRegisters {
public:
    /// A vector is among them even if its low 128 bits are all defined.
    [[nodiscard]] RegisterSet undefined() const { return undefined_; }
    [[nodiscard]] Bits bits(Register reg) const {
        if (!undefined_.contains(set_member(reg))) {
            return 0;
        }
        return as_event_left_them_.contains(set_member(reg)) ? whole(reg) : slot(reg).bits;
    }
    /// Only of a register that has undefined bits.
    [[nodiscard]] Taint taint(Register reg) const {
        return as_event_left_them_.contains(set_member(reg)) ? Taint{.event = last_event_, .reg = reg}
                                                             : slot(reg).taint;
    }
    [[nodiscard]] Undefined get(Register reg, Bits wanted = ~Bits{0}) const {
        return (bits(reg) & wanted) != 0 ? Undefined{bits(reg) & wanted, taint(reg)} : Undefined{};
    }

    void define(RegisterSet registers) { undefined_ = undefined_ - registers; }
    void define_all() {
        undefined_ = {};
        undefined_predicates_ = 0;
    }
    void set(Register reg, const Undefined& value) {
        undefined_.remove(set_member(reg));
        if (value.bits != 0 && reg != Register::none) {
            undefined_.add(set_member(reg));
            as_event_left_them_.remove(set_member(reg));
            whole_above_.remove(reg);
            listed_above_.remove(reg);
            slots_[index_of(set_member(reg))] = value;
        }
    }
    /// `registers` may hold the flags' stand-in.
    void undefine(RegisterSet registers, const Event& event) {
        for (const Register member : (as_event_left_them_ & undefined_) - registers) {
            const Register reg = member == Register::sp ? Register::nzcv : member;
            slots_[index_of(member)] = {whole(reg), taint(reg)};
            whole_above_.add(member);
        }
        undefined_ |= registers;
        as_event_left_them_ = registers;
        last_event_ = &event;
    }

    // The functions above know only the low 128 bits of a vector, and no predicate. These know all of SVE's state.
    [[nodiscard]] std::uint32_t undefined_predicates() const { return undefined_predicates_; }
    [[nodiscard]] bool has_undefined_bits(Register reg) const {
        return undefined_.contains(set_member(reg)) || (undefined_predicates_ & predicate_bit(reg)) != 0;
    }
    [[nodiscard]] ScalableUndefined get_scalable(Register reg) const;
    void set_scalable(Register reg, const ScalableUndefined& value);
    void define_predicates(std::uint32_t predicates) { undefined_predicates_ &= ~predicates; }
    /// All the others become defined.
    void undefine_predicates(std::uint32_t predicates, const Event& event) {
        undefined_predicates_ = predicates_as_event_left_them_ = predicates;
        predicates_event_ = &event;
    }

    static constexpr Bits whole(Register reg) {
        return reg == Register::nzcv ? all_flags : low_bits(is_vector(reg) ? 128 : 64);
    }

private:
    [[nodiscard]] const Undefined& slot(Register reg) const {
        return slots_[index_of(set_member(reg)) % slots_.size()];
    }

    RegisterSet undefined_;
    // A call leaves some fifty registers undefined in the same way. They get no slots until the next event.
    RegisterSet as_event_left_them_;
    const Event* last_event_ = nullptr;
    std::array<Undefined, 64> slots_{};

    // Of the vectors that have slots, those whose bits above the low 128 are all undefined, or are as `scalable_` says.
    RegisterSet whole_above_;
    RegisterSet listed_above_;
    std::uint32_t undefined_predicates_ = 0;
    std::uint32_t predicates_as_event_left_them_ = 0;
    const Event* predicates_event_ = nullptr;
    std::map<Register, ScalableUndefined> scalable_;
};

/// Leaves new elements as the zeros that calloc gives, so that the pages of a large vector cost nothing until they are
/// used. Such a vector must never shrink.
template <typename T>
struct ZeroedAllocator {
    using value_type = T; // NOLINT(readability-identifier-naming)

    static T* allocate(std::size_t count) {
        void* memory = std::calloc(count, sizeof(T));
        return memory != nullptr ? static_cast<T*>(memory) : throw std::bad_alloc();
    }
    static void deallocate(T* memory, std::size_t /*count*/) { std::free(memory); }
    static void construct(T* /*element*/) {}
    friend bool operator==(ZeroedAllocator, ZeroedAllocator) = default;
};

/// A thread's stack, from its top downwards. Eight bytes share a taint.
/// For secrets it covers all of memory instead, in a slower table of single bytes.
class ShadowMemory {
public:
    /// What is marked on another stack is forgotten.
    void cover(AddressRange stack) {
        if (stack.start != stack_.start || stack.end != stack_.end) {
            define_all();
            stack_ = stack;
        }
    }
    void cover_everything() { covers_everything_ = true; }
    [[nodiscard]] bool may_be_undefined(AddressRange range) const {
        return covers_everything_ || marked_.overlaps(range);
    }

    /// At most 16 bytes.
    [[nodiscard]] Undefined get(AddressRange range) const;
    [[nodiscard]] bool is_defined(AddressRange range) const;
    /// The defined bytes on both sides of some that are defined, as far as the limits or not much less.
    [[nodiscard]] AddressRange defined_around(AddressRange bytes, AddressRange limits) const;
    /// Counts the times that anything has been marked as undefined.
    [[nodiscard]] std::uint64_t marks() const { return marks_; }
    void set(AddressRange range, const Undefined& value);
    void undefine(AddressRange range, const Taint& taint);
    void define(AddressRange range);
    void define_all() { covers_everything_ ? anywhere_.clear() : define(marked_); }

private:
    static constexpr std::uint64_t granule = 8;

    void grow(std::size_t depth);
    /// False if the range is not on the stack.
    bool make_room(AddressRange range);
    /// The index of the byte just below the address.
    [[nodiscard]] std::size_t depth_of(Address end) const { return stack_.end - end; }

    AddressRange stack_;
    AddressRange marked_; ///< Everything outside is defined.
    std::uint64_t marks_ = 0;
    std::vector<std::uint8_t, ZeroedAllocator<std::uint8_t>> masks_;
    std::vector<Taint, ZeroedAllocator<Taint>> taints_;
    bool covers_everything_ = false;
    std::unordered_map<std::uint64_t, Undefined> anywhere_;
};

} // namespace abide
