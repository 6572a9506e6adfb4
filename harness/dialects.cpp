#include "harness/dialects.hpp"

#include "harness/assembly_source.hpp"
#include "support/format.hpp"

#include <re2/re2.h>

#include <array>

namespace abide {
namespace {

struct Dialect {
    const char* name;
    const char* pattern; ///< For a line in lower case, without its label or comment. No AArch64 assembler takes it.
    const char* advice;
};

constexpr auto dialects = std::to_array<Dialect>({
    {"Go's assembly (Plan 9 syntax)", R"(text\s.*\(sb\).*)",
     "build it with Go, and run that with `GOARCH=arm64 go test -exec abide`"},
    {"x86 assembly",
     R"(\w+\s.*%[re]([a-d]x|[sb]p|[sd]i)\b.*|(mov|push|pop|xor|lea)\s+[re]([a-d]x|bp|[sd]i)\b.*|\.intel_syntax.*)",
     "abide runs AArch64, whose registers are x0-x30"},
    {"32-bit Arm assembly",
     R"((push|pop|ldm\w*|stm\w*)\s.*\{.*|bx\s+(lr|r\d+)\s*|(mov|ldr|str|add|sub|cmp)\s+r\d+\s*,.*|\.(syntax\s+unified|thumb|arm)\s*)",
     "abide runs 64-bit Arm: the registers are x0-x30, `stp` and `ldp` take the place of push and pop, and `ret` that "
     "of bx lr"},
    {"LEGv8, a textbook's simplified Arm",
     R"((addis?|subis?|andis?|orri|eori|cmpi|fadd[sd]|fsub[sd]|fmul[sd]|ldurd|sturd|sturw)\s+(x|d|s|sp).*)",
     "real AArch64 has no separate names for immediates: write `add x0, x1, #4` for ADDI, and `ret` for BR LR"},
    {"RISC-V assembly", R"((addi|li|mv|lw|sw|ld|sd)\s+([ast]\d+|ra|sp)\s*,.*|ecall\s*)",
     "abide runs AArch64, whose registers are x0-x30"},
    {"MIPS assembly", R"(\w+\s+\$([astv]\d|ra|sp)\b.*)", "abide runs AArch64, whose registers are x0-x30"},
});

/// What a word processor or a page puts in place of plain characters.
constexpr auto typography = std::to_array<Dialect>({
    {"curly quotes", "[\u2018\u2019\u201c\u201d]", "type straight quotes in their place"},
    {"a dash that is not a minus sign", "[\u2010-\u2015\u2212]", "type a plain - in its place"},
});

} // namespace

std::optional<DialectProblem> diagnose_dialect(std::string_view source, std::string_view errors,
                                               bool takes_semicolons) {
    const std::string code = code_of(source);
    // LEGv8 and RISC-V share `addi sp, ...`, and only the first writes # before a number.
    for (const Dialect& dialect : dialects) {
        const bool lacks_its_sign =
            std::string_view(dialect.name).starts_with("LEGv8") && code.find('#') == std::string::npos;
        if (!lacks_its_sign &&
            RE2::PartialMatch(code, RE2(text(R"((?m)^\s*([\w.]+:)?[ \t]*({})$)", dialect.pattern), RE2::Latin1))) {
            return DialectProblem{text("it is {}, not AArch64", dialect.name), dialect.advice};
        }
    }
    // The assembler names the lines that it cannot read. Any other may hold such a character in a comment.
    std::string refused;
    const std::vector<std::string_view> lines = split_lines(source);
    re2::StringPiece rest(errors.data(), errors.size());
    for (std::size_t number = 0; RE2::FindAndConsume(&rest, R"(:(\d+):(?:\d+:)? [Ee]rror)", &number);) {
        refused += number - 1 < lines.size() ? code_of(lines[number - 1]) + '\n' : "";
    }
    if (!takes_semicolons && RE2::PartialMatch(refused, R"(;[ \t]*\S)")) {
        return DialectProblem{"it has comments that begin with `;`, which on Linux separates two instructions",
                              "begin each comment with //"};
    }
    for (const Dialect& mistake : typography) {
        if (RE2::PartialMatch(refused, mistake.pattern)) {
            return DialectProblem{text("it has {}, as text from slides has", mistake.name), mistake.advice};
        }
    }
    return std::nullopt;
}

} // namespace abide
