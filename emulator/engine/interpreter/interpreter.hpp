// Executes the instructions that Unicorn lacks: SVE and SVE2, I8MM, BF16, MOPS, CSSC and pointer authentication.
// Their meaning is written here once, and both engines call it. QEMU 10 is the oracle of its tests.
//
// An instruction is first prepared: the routines for its operation and for the size of its lanes are chosen. Running it
// then takes no more decisions than its operands force.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/engine/cpu_model.hpp"
#include "emulator/engine/stop.hpp"

#include <unordered_map>

namespace abide::interpreter {

class Interpreter;
struct Operation;

/// The segments of a vector.
using Source = const VectorValue*;

struct KernelOperands {
    VectorValue* result;
    Source n;
    Source m;
    Source a;
    unsigned segments;
    unsigned amount = 0;
    bool rounds = false;
};
/// Computes every lane, active or not. Its loop over a segment has a fixed length, so the compiler vectorises it.
using Kernel = void (*)(const KernelOperands&);
using Routine = void (*)(Interpreter&, const Operation&);

struct Operation {
    Routine routine = nullptr;
    // The steps of an operation on lanes. Any may be absent.
    Kernel widen = nullptr;
    Kernel compute = nullptr;
    Kernel finish = nullptr; ///< It accumulates or narrows.
    unsigned segments = 1;
    unsigned lane_size = 0; ///< In bits, as the predicate sees it: that of the widest operand.
    Predicate all_lanes{};
    Instruction in;
};

class Interpreter {
public:
    Interpreter(CpuState& registers, AddressSpace& guest_memory, const CpuModel& core)
        : state(registers), memory(guest_memory), model(core) {
        forget_pages();
    }

    /// For a word that decodes to one of the interpreter's instructions. The result lasts as long as the interpreter.
    const Operation& prepared(std::uint32_t word);
    /// Only a branch moves pc. After a fault the instruction can run again, and `fault` lacks its pc.
    [[nodiscard]] bool execute(const Operation& operation) {
        has_faulted_ = false;
        operation.routine(*this, operation);
        return !has_faulted_;
    }
    [[nodiscard]] const Fault& fault() const { return fault_; }
    /// Call it when pages go away or change their permissions.
    void forget_pages();

    // The rest is for the routines.

    [[nodiscard]] std::uint64_t general(Register reg) const {
        return reg != Register::none ? state.general[index_of(reg) % 32] : 0;
    }
    void set_general(Register reg, std::uint64_t value) {
        if (reg != Register::none) {
            state.general[index_of(reg) % 32] = value;
        }
    }

    /// An absent register is all zeros.
    [[nodiscard]] Source vector(Register reg, unsigned segments);
    void set_vector(Register reg, Source value, unsigned segments);
    /// The immediate or the element, if the instruction has one in the register's place.
    [[nodiscard]] Source first_source(const Operation& operation);
    [[nodiscard]] Source second_source(const Operation& operation, unsigned element_size);
    /// The same 64 bits throughout. It lies in `second`.
    [[nodiscard]] Source repeated(std::uint64_t bits, unsigned segments);
    /// A bit for the first byte of each.
    [[nodiscard]] Predicate active_lanes(const Operation& operation) const;
    /// Writes the active lanes of `result` to d.
    void commit(const Operation& operation);
    /// Writes a predicate to d, and sets the flags from its lanes that are in `tested`, if the instruction does that.
    void commit(const Operation& operation, const Predicate& value, const Predicate& tested);

    /// Whether all the bytes allow the access. They lie in at most two pages.
    [[nodiscard]] bool can_access(AddressRange bytes, Access access) {
        const auto& known = access == Access::write ? writable_ : readable_;
        const Address page = bytes.start.rounded_down(page_size);
        return (known[slot_of(page)] == page && bytes.end - page <= page_size) || !look_up(bytes, access);
    }
    /// The same, but if they do not, the instruction faults.
    [[nodiscard]] bool reach(AddressRange bytes, Access access);
    [[nodiscard]] std::byte* on_host(Address address) const { return memory.window() + address.value; }
    void raise(const Fault& cause) {
        fault_ = cause;
        has_faulted_ = true;
    }

    CpuState& state;
    AddressSpace& memory;
    const CpuModel& model;
    /// Whether the host rounds as the guest does, and its floating-point exceptions count as the guest's.
    bool host_has_guests_status = false;

    // Room for the operands while they are rearranged.
    alignas(32) ScalableVector first{};
    alignas(32) ScalableVector second{};
    alignas(32) ScalableVector result{};
    alignas(32) std::array<VectorValue, 4 * largest_vector_size / segment_size> in_memory_order{};

private:
    static constexpr std::size_t known_pages = 64;
    static std::size_t slot_of(Address page) { return page.value / page_size % known_pages; }
    std::optional<Fault> look_up(AddressRange bytes, Access access);

    std::array<Address, known_pages> readable_;
    std::array<Address, known_pages> writable_;
    std::unordered_map<std::uint64_t, Operation> operations_;
    Fault fault_;
    bool has_faulted_ = false;
};

// One for each family of instructions. Each returns whether the operation is one of its own.
bool prepare_scalar(Operation& operation);
bool prepare_memory(Operation& operation);
bool prepare_move(Operation& operation);
bool prepare_predicate(Operation& operation);
bool prepare_floating(Operation& operation);
bool prepare_crypto(Operation& operation);
bool prepare_common_integer(Operation& operation);
/// Takes all that is left.
void prepare_rare_integer(Operation& operation);

} // namespace abide::interpreter
