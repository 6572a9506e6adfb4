// The way into generated code and back, and the data that both sides use.
//
// Generated code calls no C++ but the interpreter. Whatever else it cannot do, it leaves for: it jumps to an exit stub,
// which says why. The translator does the work, and enters again where the stub says or at another block.
#pragma once

#include "emulator/engine/translator/assembler.hpp"
#include "emulator/engine/translator/interpreter_calls.hpp"

#include <atomic>

namespace abide::x64 {

/// It lies in the cold area, just after the jump by which its stub leaves.
struct [[gnu::packed]] ExitRecord {
    enum class Reason : std::uint8_t {
        edge,             ///< `index` is that of an `Edge`. All the others have that of a `Translation`.
        entry,            ///< The inline checks want the observer to hear of the block.
        unmatched_return, ///< To the address that the stack's first entry has.
        notice,           ///< See `InlineChecks::on_notice`. The code goes on after this record.
        system_call,
        check,       ///< They want it to hear of the instruction. The code goes on after this record.
        step,        ///< Unicorn has to execute the instruction. The code goes on after this record.
        bad_address, ///< The instruction's address has a tag, or lies outside the guest's memory.
        host_fault,
    };
    std::uint32_t index = 0;
    std::uint16_t instruction = 0; ///< Counted from the start of the block.
    Reason reason = Reason::edge;
};

/// What generated code keeps beside the `CpuState`.
struct Context {
    alignas(16) VectorValue saturated{};          ///< Anything but zero sets FPSR.QC.
    std::array<VectorValue, 4> staged_segments{}; ///< See scalable.cpp.
    std::atomic<std::int64_t> budget = 0;
    std::uint64_t outside_memory = 0;    ///< The bits that no address of the guest's has.
    std::uint64_t read_only_pointer = 0; ///< A copy of that in the `Core`.
    std::uint64_t exclusive_address = 0;
    VectorValue exclusive_value{};
    std::uint64_t target = 0; ///< rax at the last exit.
    std::byte* stack_pointer = nullptr;
    std::byte* stack_limit = nullptr;
    void* callers_stack_pointer = nullptr;
    std::uint32_t mxcsr = 0;
    /// NZCV as `lahf` and `seto al` leave it in ax after a subtraction, that is with the carry inverted.
    std::uint16_t flags = 0;
    /// The same for each outcome of `ucomiss`, at the index that its zero and carry flags make.
    std::array<std::uint16_t, 0x42> flags_of_comparison{};
    ExitRecord fault;
};

constexpr std::uint64_t no_exclusive_address = ~std::uint64_t{0};

constexpr std::uint16_t host_flags_of(unsigned nzcv) {
    return static_cast<std::uint16_t>((nzcv & 0xc) << 12 | (~nzcv & 2) << 7 | (nzcv & 1));
}
constexpr unsigned nzcv_of(unsigned host_flags) {
    return (host_flags >> 12 & 0xc) | (~host_flags >> 7 & 2) | (host_flags & 1);
}

class Runtime {
public:
    Runtime(Assembler& assembler, const Core& core);

    /// Runs generated code until it leaves.
    const ExitRecord& enter(const std::uint8_t* code, CpuState& state, std::byte* window);
    /// NZCV, FPCR and FPSR have the host's forms while generated code runs.
    void import_status(const CpuState& state) const;
    void export_status(CpuState& state) const;

    /// Emits the jump that leaves, and the record after it. Uses rcx.
    void emit_exit(ExitRecord record) const;
    /// Takes the address of the record in rcx.
    [[nodiscard]] const std::uint8_t* leave_routine() const { return leave_; }

    Context& context;
    InterpreterCalls interpreter_calls;
    std::byte* stack_bottom = nullptr;
    std::byte* stack_top = nullptr;

private:
    using Enter = const ExitRecord* (*)(const std::uint8_t* code, std::byte* biased_state, std::byte* window);

    Assembler* assembler_;
    Enter enter_ = nullptr;
    Code leave_ = nullptr;
};

} // namespace abide::x64
