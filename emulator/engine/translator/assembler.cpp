#include "emulator/engine/translator/assembler.hpp"

#include "support/error.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstring>

namespace abide::x64 {
namespace {

/// More than the code for a block of a whole page can take, with its checks.
constexpr std::size_t largest_translation = mebibyte;
constexpr std::size_t data_capacity = 32 * mebibyte;
constexpr unsigned pinned_vectors = 8;

constexpr auto host_numbers = [] {
    using Host = Xbyak::Operand;
    std::array<int, 32> numbers{Host::RSI, Host::RDI, Host::RBX, Host::R8, Host::R9, Host::R10};
    numbers[19] = Host::R11;
    numbers[20] = Host::R12;
    numbers[21] = Host::R13;
    numbers[index_of(Register::sp)] = Host::R14;
    return numbers;
}();

void* map_areas(std::size_t capacity) {
    void* start = mmap(nullptr, 2 * capacity + data_capacity, PROT_READ | PROT_WRITE | PROT_EXEC,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) {
        throw ToolFailure("the translator's code buffer", describe_errno(errno),
                          "raise `ulimit -v`, or do without the translator: --no-shortcuts");
    }
    return start;
}

} // namespace

void Jump::point_to(const std::uint8_t* target) const {
    const auto distance = static_cast<std::int32_t>(target - end);
    std::memcpy(end - sizeof distance, &distance, sizeof distance);
}

Assembler::Assembler(std::size_t capacity)
    : CodeGenerator(2 * capacity, map_areas(capacity)), capacity_(capacity), other_cursor_(capacity),
      data_cursor_(2 * capacity) {}

Assembler::~Assembler() {
    munmap(top_, 2 * capacity_ + data_capacity);
}

void Assembler::mark() {
    mark_ = {size_, other_cursor_, data_cursor_};
}

void Assembler::reset_to_mark() {
    size_ = mark_.hot;
    other_cursor_ = mark_.cold;
    data_cursor_ = mark_.data;
    constants_.clear();
}

bool Assembler::is_nearly_full() const {
    return size_ + largest_translation > capacity_ || other_cursor_ + largest_translation > 2 * capacity_ ||
           data_cursor_ + largest_translation > 2 * capacity_ + data_capacity;
}

Jump Assembler::finish_jump(const std::uint8_t* target) {
    dd(0);
    const Jump written{here()};
    if (target != nullptr) {
        written.point_to(target);
    }
    return written;
}

Jump Assembler::jump(const std::uint8_t* target) {
    db(jump_opcode);
    return finish_jump(target);
}

Jump Assembler::jump(If condition, const std::uint8_t* target) {
    db(0x0f);
    db(0x80 | static_cast<int>(condition));
    return finish_jump(target);
}

Jump Assembler::call_code(const std::uint8_t* target) {
    db(0xe8);
    return finish_jump(target);
}

// Xbyak has a function for each condition. The encodings differ only in the low bits of the byte after 0x0f.
void Assembler::move_if(If condition, const Reg32e& to, const Xbyak::Operand& from) {
    Code start = here();
    cmovo(to, from);
    std::find(start, here(), 0x0f)[1] |= static_cast<std::uint8_t>(condition);
}

void Assembler::set_if(If condition, const Xbyak::Reg8& to) {
    Code start = here();
    seto(to);
    std::find(start, here(), 0x0f)[1] |= static_cast<std::uint8_t>(condition);
}

std::byte* Assembler::allocate_bytes(std::size_t size, std::size_t alignment) {
    const std::size_t start = (data_cursor_ + alignment - 1) / alignment * alignment;
    data_cursor_ = start + size;
    return reinterpret_cast<std::byte*>(top_ + start);
}

const VectorValue& Assembler::intern(VectorValue value) {
    const VectorValue*& known = constants_[value];
    if (known == nullptr) {
        known = new (allocate_bytes(sizeof value, sizeof value)) VectorValue(value);
    }
    return *known;
}

MemoryOperand Assembler::constant(VectorValue value) {
    return at(intern(value), 0);
}

MemoryOperand Assembler::repeated(std::uint64_t value, unsigned lane_size) {
    const std::uint64_t half = (value & low_mask(lane_size)) * (low_mask(64) / low_mask(lane_size));
    return constant({half, half});
}

std::optional<Reg64> Assembler::pinned(Register reg) {
    const int number = reg <= Register::sp ? host_numbers[index_of(reg)] : 0;
    return number != 0 ? std::optional(Reg64(number)) : std::nullopt;
}

MemoryOperand Assembler::slot(Register reg, unsigned bits, unsigned offset) {
    const std::size_t index = index_of(reg);
    std::size_t place = offsetof(CpuState, general) + index * sizeof(std::uint64_t);
    if (is_vector(reg)) {
        place = offsetof(CpuState, vectors) + (index - index_of(Register::v0)) * sizeof(VectorValue);
    } else if (reg >= Register::fpcr) {
        place = offsetof(CpuState, special) + (index - index_of(Register::fpcr)) * sizeof(std::uint64_t);
    }
    return in_state(place + offset, bits);
}

MemoryOperand Assembler::in_state(std::size_t offset, unsigned bits) {
    return Xbyak::AddressFrame(bits)[Xbyak::util::rbp + (offset - state_bias)];
}

void Assembler::load(const Reg32e& to, Register from) {
    if (from == Register::none) {
        mov(to.cvt32(), 0);
    } else if (const auto host = pinned(from)) {
        if (host->getIdx() != to.getIdx() || to.isBit(32)) {
            mov(to, sized(*host, to.getBit()));
        }
    } else if (const auto vector = pinned_vector(from)) {
        to.isBit(64) ? vmovq(to.cvt64(), *vector) : vmovd(to.cvt32(), *vector);
    } else {
        mov(to, slot(from, to.getBit()));
    }
}

Reg32e Assembler::use(Register reg, const Reg32e& scratch) {
    if (const auto host = pinned(reg)) {
        return sized(*host, scratch.getBit());
    }
    load(scratch, reg);
    return scratch;
}

Reg32e Assembler::place_for(Register reg, const Reg32e& scratch) {
    const auto host = pinned(reg);
    return host ? sized(*host, scratch.getBit()) : scratch;
}

void Assembler::store(Register reg, const Reg32e& value) {
    if (const auto host = pinned(reg)) {
        if (host->getIdx() != value.getIdx()) {
            mov(sized(*host, value.getBit()), value);
        }
    } else if (reg != Register::none) {
        mov(slot(reg), value.cvt64());
    }
}

void Assembler::store_constant(Register reg, std::uint64_t value) {
    if (!pinned(reg) && reg != Register::none && Xbyak::inner::IsInInt32(value)) {
        return mov(slot(reg), value);
    }
    const Reg32e place = place_for(reg, rcx);
    mov(place, value);
    store(reg, place);
}

std::optional<Xmm> Assembler::pinned_vector(Register reg) {
    const unsigned number = index_of(reg) - index_of(Register::v0);
    return number < pinned_vectors ? std::optional(Xmm(static_cast<int>(number + 16 - pinned_vectors))) : std::nullopt;
}

MemoryOperand Assembler::has_upper_segments(Register reg) {
    return in_state(
        offsetof(CpuState, upper) + offsetof(UpperSegments, are_set) + index_of(reg) - index_of(Register::v0), 8);
}

RegExp Assembler::whole_vector(Register reg) {
    constexpr std::size_t first = offsetof(CpuState, upper) + offsetof(UpperSegments, values) - state_bias;
    return Xbyak::util::rbp + (first + (index_of(reg) - index_of(Register::v0)) * sizeof(ScalableVector));
}

Xmm Assembler::use_vector(Register reg, const Xmm& scratch) {
    if (segment_ != 0 && reg != Register::none) {
        vmovdqa(scratch, ptr[whole_vector(reg) + std::size_t{segment_} * segment_size]);
        return scratch;
    }
    if (const auto host = pinned_vector(reg)) {
        return *host;
    }
    if (reg == Register::none) {
        vpxor(scratch, scratch, scratch);
    } else {
        vmovdqa(scratch, slot(reg, 128));
    }
    return scratch;
}

void Assembler::store_vector(Register reg, const Xmm& value) {
    const auto host = pinned_vector(reg);
    if (staged_ != nullptr || segment_ != 0) {
        vmovdqa(staged_ != nullptr ? at(*staged_) : ptr[whole_vector(reg) + std::size_t{segment_} * segment_size],
                value);
    } else if (!host) {
        vmovdqa(slot(reg, 128), value);
    } else if (host->getIdx() != value.getIdx()) {
        vmovdqa(*host, value);
    }
}

void Assembler::transfer_pinned(bool to_state) {
    for (const Register reg : RegisterSet::span(Register::x0, v_register(31))) {
        if (const auto host = pinned(reg)) {
            to_state ? mov(slot(reg), *host) : mov(*host, slot(reg));
        } else if (const auto vector = pinned_vector(reg)) {
            to_state ? vmovdqa(slot(reg, 128), *vector) : vmovdqa(*vector, slot(reg, 128));
        }
    }
}

} // namespace abide::x64
