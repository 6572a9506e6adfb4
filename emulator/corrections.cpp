#include "emulator/corrections.hpp"

#include "emulator/instructions/encoding.hpp"

#include <algorithm>

namespace abide {
namespace {

using a64::Word;

enum class Kind : std::uint8_t {
    load_acquire,
    store_release,
    signed_extreme,
    invalidate_code,
    read_counter,
    read_random,
    load_exclusive,
    store_exclusive,
    other,
};

template <Kind Result>
Kind is(Word /*word*/) {
    return Result;
}

// clang-format off
constexpr auto kinds = std::to_array<a64::Row<Kind>>({
    {"LDAR, LDLAR",          ".. 001000 110 11111 . 11111 ..... .....",    is<Kind::load_acquire>},
    {"LDAPR",                ".. 111000 101 11111 110000 ..... .....",     is<Kind::load_acquire>},
    {"STLR, STLLR",          ".. 001000 100 11111 . 11111 ..... .....",    is<Kind::store_release>},
    {"LDSMAX, LDSMIN",       ".. 111000 ..1 ..... 0 10. 00 ..... .....",   is<Kind::signed_extreme>},
    {"IC IVAU",              "1101010100 0 01 011 0111 0101 001 .....",    is<Kind::invalidate_code>},
    {"MRS CNTVCT_EL0",       "1101010100 1 11 011 1110 0000 010 .....",    is<Kind::read_counter>},
    {"MRS RNDR, RNDRRS",     "1101010100 1 11 011 0010 0100 00. .....",    is<Kind::read_random>},
    {"Load exclusive",       ".. 001000 01. ..... . ..... ..... .....",    is<Kind::load_exclusive>},
    {"Store exclusive",      ".. 001000 00. ..... . ..... ..... .....",    is<Kind::store_exclusive>},
});
// clang-format on

Kind kind_of(Word word) {
    const auto* row =
        std::ranges::find_if(kinds, [&](const auto& each) { return (word.value & each.mask) == each.match; });
    return row != kinds.end() ? row->effects(word) : Kind::other;
}

std::uint64_t access_size(Word word) {
    return std::uint64_t{1} << word.bits(31, 30);
}

bool has_all_extensions(const Cpu& cpu) {
    return cpu.model().engine == CpuModel::Engine::max;
}

/// Whether the word is of Armv8.0, as ldapr, ldlar and stllr are not.
bool is_basic_ordered_access(Word word) {
    return !word.bit(29) && word.bit(15);
}

/// Whether the engine has to stop at the instruction, so that `correct` can carry it out.
bool is_trapped(const Cpu& cpu, Word word) {
    switch (kind_of(word)) {
    case Kind::store_release:
        return access_size(word) > 1 && !has_all_extensions(cpu) && is_basic_ordered_access(word);
    case Kind::signed_extreme:
        return access_size(word) < 8 && has_all_extensions(cpu);
    case Kind::invalidate_code:
        return true;
    case Kind::read_counter:
        return cpu.repeatable_sources.has_value();
    case Kind::read_random:
        return cpu.repeatable_sources && has_all_extensions(cpu);
    default:
        return false;
    }
}

/// There an ldaxr in place of an ldar would move the exclusive monitor.
bool follows_load_exclusive(const AddressSpace& memory, Address pc) {
    constexpr std::uint64_t reach = 16;
    const Address first = std::max(pc.rounded_down(page_size), pc - reach * instruction_size);
    while (pc > first) {
        pc = pc - instruction_size;
        if (const Kind kind = kind_of({memory.try_read<std::uint32_t>(pc).value_or(0), pc});
            kind == Kind::load_exclusive || kind == Kind::store_exclusive) {
            return kind == Kind::load_exclusive;
        }
    }
    return false;
}

std::uint32_t word_to_translate(const Cpu& cpu, const AddressSpace& memory, Word word) {
    constexpr std::uint32_t undefined = 0;
    constexpr std::uint32_t ldaxr = 0x085f'fc00;
    constexpr std::uint32_t swpl_to_zero_register = 0x3860'801f;
    const Kind kind = kind_of(word);
    if (kind == Kind::other) {
        return word.value;
    }
    if (is_trapped(cpu, word)) {
        return undefined;
    }
    const std::uint32_t size_and_base = word.bits(31, 30) << 30 | word.n() << 5;
    if (access_size(word) == 1 || !(has_all_extensions(cpu) || is_basic_ordered_access(word))) {
        return word.value;
    }
    if (kind == Kind::load_acquire && !follows_load_exclusive(memory, word.pc)) {
        return ldaxr | size_and_base | word.d();
    }
    return kind == Kind::store_release ? swpl_to_zero_register | size_and_base | word.d() << 16 : word.value;
}

std::uint64_t read_operand(const Cpu& cpu, unsigned number) {
    return a64::x(number) != Register::none ? cpu.read(a64::x(number)) : 0;
}

void write_operand(Cpu& cpu, unsigned number, std::uint64_t value) {
    if (a64::x(number) != Register::none) {
        cpu.write(a64::x(number), value);
    }
}

/// The newest cores allow an ordered access at any address, as long as it stays within an aligned 16 bytes.
bool is_allowed_alignment(const Cpu& cpu, Kind kind, AddressRange bytes) {
    constexpr std::uint64_t granule = 16;
    return bytes.start.aligned_to(bytes.size()) ||
           (kind != Kind::signed_extreme && &cpu.model() == &default_cpu() &&
            bytes.start.rounded_down(granule) == (bytes.end - 1).rounded_down(granule));
}

Correction access_memory(Cpu& cpu, AddressSpace& memory, Word word, const std::function<void(Address)>& before_store) {
    const Kind kind = kind_of(word);
    const std::uint64_t size = access_size(word);
    const Address address = untagged(cpu.read_address(a64::x_or_sp(word.n())));
    const Access access = kind == Kind::load_acquire ? Access::read : Access::write;
    if (!is_allowed_alignment(cpu, kind, {address, address + size})) {
        return {.fault = {.kind = Fault::Kind::misaligned_data, .pc = word.pc}};
    }
    if (memory.accessible(address, size, access) != size) {
        return {.fault = {.pc = word.pc, .page = address.rounded_down(page_size), .access = access}};
    }
    if (access == Access::write) {
        before_store(address);
    }
    std::uint64_t old = 0;
    std::memcpy(&old, memory.bytes(address, size).data(), size);
    std::uint64_t stored = read_operand(cpu, kind == Kind::signed_extreme ? word.m() : word.d());
    if (kind == Kind::signed_extreme) {
        const auto as_signed = [&](std::uint64_t bits) { return static_cast<std::int64_t>(bits << (64 - 8 * size)); };
        const bool wants_least = word.bit(12);
        stored = (as_signed(stored) < as_signed(old)) == wants_least ? stored : old;
    }
    if (access == Access::write) {
        memory.write_bytes(address, std::as_bytes(std::span(&stored, 1)).first(size));
    }
    if (kind != Kind::store_release) {
        write_operand(cpu, word.d(), old);
    }
    return {.is_done = true};
}

Correction carry_out(Cpu& cpu, AddressSpace& memory, Word word, const std::function<void(Address)>& before_store) {
    constexpr std::uint64_t longest_cache_line = 64;
    const Kind kind = kind_of(word);
    const auto& sources = cpu.repeatable_sources;
    if (kind == Kind::invalidate_code) {
        const Address line = untagged({read_operand(cpu, word.d())}).rounded_down(longest_cache_line);
        memory.invalidate_code({line, line + longest_cache_line});
    } else if (kind == Kind::read_counter && sources) {
        write_operand(cpu, word.d(), sources->counter());
    } else if (kind == Kind::read_random && sources) {
        write_operand(cpu, word.d(), sources->random());
        cpu.write(Register::nzcv, 0);
    } else {
        return access_memory(cpu, memory, word, before_store);
    }
    return {.is_done = true};
}

thread_local const Cpu* translated_cpu = nullptr;
thread_local const AddressSpace* translated_memory = nullptr;

} // namespace

void translate_for(const Cpu& cpu, const AddressSpace& memory) {
    translated_cpu = &cpu;
    translated_memory = &memory;
}

Correction correct(Cpu& cpu, AddressSpace& memory, const Fault& fault,
                   const std::function<void(Address)>& before_store) {
    if (fault.access == Access::execute || fault.kind == Fault::Kind::misaligned_pc) {
        return {.fault = fault};
    }
    const Word word{memory.try_read<std::uint32_t>(fault.pc).value_or(0), fault.pc};
    const Kind kind = kind_of(word);
    if ((fault.kind == Fault::Kind::undefined_instruction && is_trapped(cpu, word)) ||
        (fault.kind == Fault::Kind::misaligned_data && (kind == Kind::load_acquire || kind == Kind::store_release))) {
        return carry_out(cpu, memory, word, before_store);
    }
    Correction unchanged{.fault = fault};
    if (kind == Kind::store_release && fault.kind != Fault::Kind::undefined_instruction) {
        unchanged.fault.access = Access::write; // The swpl that stands for it loads first.
    }
    return unchanged;
}

} // namespace abide

// Unicorn's own functions, which the linker's --wrap sends here: see cmake/Dependencies.cmake.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

std::uint32_t __real_cpu_ldl_code_aarch64(void* state, std::uint64_t address);
std::uint32_t __real_helper_vfp_toshh_aarch64(std::uint32_t half, std::uint32_t shift, void* status);
std::uint64_t __real_helper_fjcvtzs_aarch64(std::uint64_t bits, void* status);
void __real_helper_gvec_fcmlah_idx_aarch64(void* sums, void* left, void* right, void* status, std::uint32_t shape);

std::uint32_t __wrap_cpu_ldl_code_aarch64(void* state, std::uint64_t address) {
    const std::uint32_t word = __real_cpu_ldl_code_aarch64(state, address);
    return abide::word_to_translate(*abide::translated_cpu, *abide::translated_memory,
                                    {word, abide::untagged({address})});
}

std::uint32_t __wrap_helper_vfp_toshh_aarch64(std::uint32_t half, std::uint32_t shift, void* status) {
    return __real_helper_vfp_toshh_aarch64(half, shift, status) & 0xffff;
}

/// The upper half of the result is 0 if the conversion was exact. That of a subnormal never is, even if it is flushed.
std::uint64_t __wrap_helper_fjcvtzs_aarch64(std::uint64_t bits, void* status) {
    const bool is_subnormal = bits << 1 != 0 && bits << 1 >> 53 == 0;
    return __real_helper_fjcvtzs_aarch64(bits, status) | (is_subnormal ? std::uint64_t{1} << 32 : 0);
}

/// The helper works on eight lanes even for `.4h`. With the upper four a copy of the lower, they raise no other flag.
void __wrap_helper_gvec_fcmlah_idx_aarch64(void* sums, void* left, void* right, void* status, std::uint32_t shape) {
    constexpr std::uint32_t size_field = 0x1f; // The operation's bytes, in eights, less one.
    if ((shape & size_field) != 0) {
        return __real_helper_gvec_fcmlah_idx_aarch64(sums, left, right, status, shape);
    }
    using Vector = std::array<std::uint64_t, 2>;
    Vector left_twice{*static_cast<std::uint64_t*>(left), *static_cast<std::uint64_t*>(left)};
    Vector right_before = *static_cast<Vector*>(right);
    static_cast<Vector*>(sums)->back() = static_cast<Vector*>(sums)->front();
    __real_helper_gvec_fcmlah_idx_aarch64(sums, left_twice.data(), right_before.data(), status, shape);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
