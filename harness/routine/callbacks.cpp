#include "harness/routine/callbacks.hpp"

#include "support/error.hpp"

#include <algorithm>

namespace abide {
namespace {

struct ShimRecord {
    Address function;
    std::uint64_t flags = 0;
    // The bits of the result, in x0 and x1 and in v0-v3.
    std::array<std::uint64_t, 2> general_masks{};
    std::array<VectorValue, 4> vector_masks{};
    std::array<std::uint64_t, 20> general_junk{};
    std::array<VectorValue, 32> vector_junk{};
};

std::string shim_source(std::size_t shim, Target target) {
    const std::string record = text("{}+{}", callback_records_symbol, shim * sizeof(ShimRecord));
    const std::string find_record = target == Target::macos
                                        ? text("adrp x17, {0}@PAGE\nadd x17, x17, {0}@PAGEOFF\nadd x17, x17, #{1} & "
                                               "0xfff\nadd x17, x17, #{1} & 0xfff000\n",
                                               callback_records_symbol, shim * sizeof(ShimRecord))
                                        : text("adrp x17, {0}\nadd x17, x17, :lo12:{0}\n", record);
    std::string source =
        text(".globl {0}\n{0}:\nstp x29, x30, [sp, #-16]!\nmov x29, sp\n{1}ldr x17, [x17]\nblr x17\n{1}",
             callback_shim_symbol(shim), find_record);
    const auto general_junk = [](unsigned number) { return offsetof(ShimRecord, general_junk) + 8UL * number; };
    const auto vector_junk = [](unsigned number) { return offsetof(ShimRecord, vector_junk) + 16UL * number; };
    for (const unsigned number : {0U, 1U}) {
        source +=
            text("ldr x2, [x17, #{1}]\nldr x3, [x17, #{2}]\nand x{0}, x{0}, x2\nbic x3, x3, x2\norr x{0}, x{0}, x3\n",
                 number, offsetof(ShimRecord, general_masks) + 8UL * number, general_junk(number));
    }
    for (unsigned number = 0; number < 32; ++number) {
        if (number < 4) {
            source += text("ldr q4, [x17, #{1}]\nldr q5, [x17, #{2}]\nbif v{0}.16b, v5.16b, v4.16b\n", number,
                           offsetof(ShimRecord, vector_masks) + 16UL * number, vector_junk(number));
        } else if (number >= 8 && number < 16) {
            source += text("ldr x2, [x17, #{1}]\nmov v{0}.d[1], x2\n", number, vector_junk(number));
        } else {
            source += text("ldr q{}, [x17, #{}]\n", number, vector_junk(number));
        }
    }
    source += text("ldr x2, [x17, #{}]\nmsr nzcv, x2\n", offsetof(ShimRecord, flags));
    for (unsigned number = 2; number <= 18; ++number) {
        if (number != 17 && !platform_of(target).reserved.contains(x_register(number))) {
            source += text("ldr x{}, [x17, #{}]\n", number, general_junk(number));
        }
    }
    return source + text("ldr x17, [x17, #{}]\nldp x29, x30, [sp], #16\nret\n", general_junk(17));
}

} // namespace

std::string callback_shim_symbol(std::size_t shim) {
    return text("abide_callback_{}", shim);
}

std::string callback_shims_source(Target target) {
    std::string source = ".text\n.p2align 2\n";
    for (std::size_t shim = 0; shim < callback_shims; ++shim) {
        source += shim_source(shim, target);
    }
    return source +
           text(".data\n.p2align 4\n{}:\n.space {}\n", callback_records_symbol, callback_shims * sizeof(ShimRecord));
}

void aim_callback_shim(AddressSpace& memory, Address records, std::size_t shim, Address function,
                       const Signature& signature, Junk& junk) {
    const Prototype& prototype = signature.prototype;
    if (shim >= callback_shims) {
        throw Error(prototype.name, text("a routine may have {} different callbacks at most", callback_shims),
                    "name fewer");
    }
    if (signature.layout.stack_size != 0 || signature.layout.result.by_address || prototype.is_variadic) {
        throw Error(prototype.name, "a callback has to take its arguments and return its result in registers",
                    "verify a wrapper in C that passes this one");
    }
    if (signature.layout.uses_sve_pcs) {
        throw Error(prototype.name, "a callback cannot take or return SVE's types",
                    "verify a wrapper in C that passes this one");
    }
    ShimRecord record{function, junk.next() & static_cast<std::uint64_t>(all_flags)};
    junk.fill(std::as_writable_bytes(std::span(record.general_junk)));
    junk.fill(std::as_writable_bytes(std::span(record.vector_junk)));
    for (const Piece& piece : signature.layout.result.pieces) {
        const Bits mask = low_bits(signature.layout.result.is_extended ? 32 : static_cast<unsigned>(8 * piece.size));
        if (is_vector(piece.reg)) {
            record.vector_masks.at(index_of(piece.reg) - index_of(Register::v0)) = {
                static_cast<std::uint64_t>(mask), static_cast<std::uint64_t>(mask >> 64)};
        } else {
            record.general_masks.at(index_of(piece.reg)) = static_cast<std::uint64_t>(mask);
        }
    }
    memory.write(records + shim * sizeof(ShimRecord), record);
}

} // namespace abide
