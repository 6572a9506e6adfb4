// Writes x86-64 code that works on the guest's registers.
//
// | Host register       | Holds                                                                          |
// |---------------------|--------------------------------------------------------------------------------|
// | rax, rcx, rdx       | Scratch values. At an indirect branch, rax is the target.                      |
// | rbp                 | The address of the `CpuState`, in which lie the registers that are not below   |
// | r15                 | The address of the guest's memory                                              |
// | rsp                 | A stack with an entry for each open call of the guest's: see inline_checks.hpp |
// | The other ten       | x0-x5, x19-x21 and sp                                                          |
// | xmm0-xmm7           | Scratch values                                                                 |
// | xmm8-xmm15          | v0-v7                                                                          |
//
// One mapping holds three areas, so that each can reach the others with 32 bits: the code that usually runs ("hot"),
// the code for rare cases ("cold"), and data.
#pragma once

#include "emulator/a64/cpu_state.hpp"

#include <map>
#include <optional>

#define XBYAK_NO_OP_NAMES
#include <algorithm>
#include <utility>
#include <xbyak/xbyak.h>

namespace abide::x64 {

using Xbyak::Reg32e;
using Xbyak::Reg64;
using Xbyak::RegExp;
using Xbyak::Xmm;
using MemoryOperand = Xbyak::Address;
using Code = std::uint8_t*;

/// The host's conditions, by their encodings.
enum class If : std::uint8_t {
    overflow,
    no_overflow,
    below,
    above_or_equal,
    equal,
    not_equal,
    below_or_equal,
    above,
    negative,
    not_negative,
    unordered,
    ordered,
    less,
    greater_or_equal,
    less_or_equal,
    greater,
};

constexpr If operator!(If condition) {
    return static_cast<If>(static_cast<unsigned>(condition) ^ 1);
}

/// A jump whose target can be set later. It points just past the instruction.
struct Jump {
    Code end = nullptr;

    void point_to(const std::uint8_t* target) const;
};

class Assembler : public Xbyak::CodeGenerator {
public:
    static constexpr std::ptrdiff_t jump_size = 5;
    static constexpr std::uint8_t jump_opcode = 0xe9;
    /// What rbp points to lies so far into the `CpuState`, so that one byte can give the offset of any of x0-x30.
    static constexpr int state_bias = 128;

    /// Each area of code gets `capacity` bytes.
    explicit Assembler(std::size_t capacity);
    Assembler(const Assembler&) = delete;
    Assembler& operator=(const Assembler&) = delete;
    ~Assembler() override;

    /// All that has been written and allocated so far survives `reset_to_mark`.
    void mark();
    void reset_to_mark();
    /// Whether another block might not fit.
    [[nodiscard]] bool is_nearly_full() const;
    [[nodiscard]] bool holds(const std::uint8_t* code) const { return top_ <= code && code < top_ + 2 * capacity_; }

    [[nodiscard]] Code here() const { return top_ + size_; }
    void rewind_to(const std::uint8_t* place) { size_ = static_cast<std::size_t>(place - top_); }
    /// What `write` emits goes to the cold area. Returns where it begins.
    template <typename Write>
    Code cold(Write write) {
        std::swap(size_, other_cursor_);
        Code start = here();
        write();
        std::swap(size_, other_cursor_);
        return start;
    }

    Jump jump(const std::uint8_t* target = nullptr);
    Jump jump(If condition, const std::uint8_t* target = nullptr);
    Jump call_code(const std::uint8_t* target = nullptr);
    void land(Jump pending) const { pending.point_to(here()); }
    void move_if(If condition, const Reg32e& to, const Xbyak::Operand& from);
    void set_if(If condition, const Xbyak::Reg8& to);

    /// Room for an object in the data area. It is never destroyed.
    template <typename T>
    T& allocate() {
        return *new (allocate_bytes(sizeof(T), alignof(T))) T{};
    }
    std::byte* allocate_bytes(std::size_t size, std::size_t alignment);
    /// An object in the data area, as an operand of its own size.
    template <typename T>
    [[nodiscard]] MemoryOperand at(const T& object,
                                   unsigned bits = 8 * sizeof(T)) const { // NOLINT(bugprone-sizeof-expression)
        return Xbyak::AddressFrame(bits)[rip + static_cast<const void*>(&object)];
    }
    MemoryOperand constant(VectorValue value);
    /// A vector with the value in each of its lanes.
    MemoryOperand repeated(std::uint64_t value, unsigned lane_size);
    MemoryOperand constant64(std::uint64_t value) { return at(intern({value, value}), 64); }

    // The guest's general registers. None of these changes the host's flags.
    [[nodiscard]] static std::optional<Reg64> pinned(Register reg);
    /// Its place in the `CpuState`, which is up to date only if it is not pinned.
    [[nodiscard]] static MemoryOperand slot(Register reg, unsigned bits = 64, unsigned offset = 0);
    /// Any part of the `CpuState`.
    [[nodiscard]] static MemoryOperand in_state(std::size_t offset, unsigned bits);
    /// Of a vector register, the low bits.
    void load(const Reg32e& to, Register from);
    /// The host register that holds the value: its own, or else `scratch`.
    Reg32e use(Register reg, const Reg32e& scratch);
    /// Where to compute a new value, which `store` then puts in place.
    [[nodiscard]] static Reg32e place_for(Register reg, const Reg32e& scratch);
    /// A 32-bit value must have its upper half clear already.
    void store(Register reg, const Reg32e& value);
    void store_constant(Register reg, std::uint64_t value);
    /// Compares with 64 bits in memory. Uses rcx.
    void compare(Register reg, const MemoryOperand& other) { cmp(use(reg, rcx), other); }

    // The guest's vector registers.
    [[nodiscard]] static std::optional<Xmm> pinned_vector(Register reg);
    Xmm use_vector(Register reg, const Xmm& scratch);
    void store_vector(Register reg, const Xmm& value);
    /// From now on those two mean that segment of SVE's registers. A result goes to `staged`, if that is given.
    void select_segment(unsigned number, const VectorValue* staged = nullptr) {
        segment_ = number;
        staged_ = staged;
    }
    /// See `UpperSegments`.
    [[nodiscard]] static MemoryOperand has_upper_segments(Register reg);
    [[nodiscard]] static RegExp whole_vector(Register reg);

    /// Copies the pinned registers to the `CpuState`, or back from it.
    void transfer_pinned(bool to_state);

private:
    struct Cursors {
        std::size_t hot = 0;
        std::size_t cold = 0;
        std::size_t data = 0;
    };

    Jump finish_jump(const std::uint8_t* target);
    const VectorValue& intern(VectorValue value);

    std::size_t capacity_;
    std::size_t other_cursor_;
    std::size_t data_cursor_;
    Cursors mark_;
    unsigned segment_ = 0;
    const VectorValue* staged_ = nullptr;
    std::map<VectorValue, const VectorValue*> constants_;
};

/// The register with 32 or 64 bits.
inline Reg32e sized(const Xbyak::Reg& reg, unsigned bits) {
    return Reg32e(reg.getIdx(), bits <= 32 ? 32 : 64);
}

constexpr std::uint64_t low_mask(unsigned bits) {
    return bits >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << bits) - 1;
}

} // namespace abide::x64
