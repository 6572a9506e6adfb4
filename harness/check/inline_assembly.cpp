#include "harness/check/inline_assembly.hpp"

#include "abi_checks/static/clobbers.hpp"
#include "support/subprocess.hpp"

#include <re2/re2.h>

namespace abide {
namespace {

constexpr std::string_view start_label = "abide.asm.";
constexpr std::string_view end_label = "abide.end.";

/// GCC numbers the registers as abide does, and has the flags at 66. A mode such as TI or V2x4SI takes several.
RegisterSet gcc_registers(unsigned number, const std::string& mode) {
    constexpr unsigned flags = 66;
    static const RE2 tuple(R"(V(\d)x.*)");
    const std::map<std::string, unsigned> counts{
        {"TI", number < 32 ? 2 : 1}, {"TF", number < 32 ? 2 : 1}, {"OI", 2}, {"CI", 3}, {"XI", 4}, {"V8DI", 8}};
    unsigned count = counts.contains(mode) ? counts.at(mode) : 1;
    RE2::FullMatch(mode, tuple, &count);
    if (number == flags) {
        return {Register::sp};
    }
    return number + count <= 64
               ? RegisterSet::span(static_cast<Register>(number), static_cast<Register>(number + count - 1))
               : RegisterSet{};
}

/// From -fdump-rtl-final, in which an instruction begins at the start of a line. An empty statement leaves no comment.
std::vector<RegisterSet> declared_in_rtl(const std::string& dump) {
    static const RE2 statement(R"(\(asm_(?:operands|input)[^ ]* \("[^"])");
    static const RE2 written(R"(\((?:set|clobber) \(reg[^: ]*:(\w+) (\d+))");
    std::vector<RegisterSet> declared;
    for (std::size_t start = dump.find("\n("); start != std::string::npos;) {
        const std::size_t end = dump.find("\n(", start + 1);
        re2::StringPiece insn(std::string_view(dump).substr(start, end - start));
        const std::string_view head = std::string_view(dump).substr(start, end - start);
        start = end;
        const std::size_t first = head.find("(asm_");
        if (first == std::string_view::npos || !(head.starts_with("\n(insn") || head.starts_with("\n(jump_insn"))) {
            continue;
        }
        if (re2::StringPiece rest(head.substr(first)); RE2::Consume(&rest, statement)) {
            declared.emplace_back();
            std::string mode;
            for (unsigned number = 0; RE2::FindAndConsume(&insn, written, &mode, &number);) {
                declared.back() |= gcc_registers(number, mode);
            }
        }
    }
    return declared;
}

/// From LLVM's machine instructions, which spell registers as $x9, $w9, $q0_q1, $fp, $lr and $nzcv.
std::vector<RegisterSet> declared_in_machine_code(const std::string& dump) {
    static const RE2 written(R"(def(?: [a-z-]+)* \$(\w+))");
    static const RE2 part(R"(([a-z]+)(\d*)_?)");
    std::vector<RegisterSet> declared;
    for (const std::string_view line : split_lines(dump)) {
        if (!trimmed(line).starts_with("INLINEASM")) {
            continue;
        }
        RegisterSet& registers = declared.emplace_back();
        re2::StringPiece rest(line);
        for (re2::StringPiece names; RE2::FindAndConsume(&rest, written, &names);) {
            std::string digits;
            for (std::string kind; RE2::Consume(&names, part, &kind, &digits);) {
                const std::map<std::string, Register> special{
                    {"fp", Register::fp}, {"lr", Register::lr}, {"nzcv", Register::sp}};
                const auto number = static_cast<unsigned>(std::strtoul(digits.c_str(), nullptr, 10));
                if (special.contains(kind)) {
                    registers.add(special.at(kind));
                } else if (!digits.empty() && kind[0] != 'p' && number < 32) {
                    registers.add(kind == "x" || kind == "w" ? x_register(number) : v_register(number));
                }
            }
        }
    }
    return declared;
}

} // namespace

std::optional<Path> InlineAssembly::marked_object(const Path& source) {
    static const RE2 start(R"(// \d+ ".+" 1|\s*//APP|\s*; InlineAsm Start)");
    static const RE2 end(R"(// 0 "" 2|\s*//NO_APP|\s*; InlineAsm End)");
    const std::string stem = folder_ / text("marked-{}", declared_.size());
    const bool is_clang = toolchain_.driver.size() > 1 && toolchain_.driver[1].starts_with("--target");
    const Words dump =
        is_clang ? Words{"-mllvm", "-print-before=unpack-mi-bundles"} : Words{"-fdump-rtl-final=" + stem + ".rtl"};
    std::filesystem::remove(stem + ".rtl");
    const auto run = [&](const Words& words) {
        CommandResult result = run_command(toolchain_.driver + words);
        if (result.status != 0) {
            throw ToolFailure(toolchain_.driver.front(), text("cannot list the inline assembly of {}", source),
                              "check its object instead", result.errors);
        }
        return result;
    };
    const Path operand = source.native().starts_with('-') || source.native().starts_with('@') ? "." / source : source;
    const CommandResult compiled = run(Words{"-g", "-S", "-w"} + flags_ + dump + Words{"-o", stem + ".s", operand});

    std::string marked;
    std::size_t count = 0;
    const std::string assembly = read_text(stem + ".s");
    for (const std::string_view line : split_lines(assembly)) {
        if (RE2::FullMatch(line, start)) {
            marked += text("{}{}:\n", start_label, declared_.size() + count++);
        } else if (count != 0 && RE2::FullMatch(line, end)) {
            marked += text("{}{}:\n", end_label, declared_.size() + count - 1);
        } else {
            marked += text("{}\n", line);
        }
    }
    if (count == 0) {
        return std::nullopt;
    }
    const std::vector<RegisterSet> declared =
        is_clang ? declared_in_machine_code(compiled.errors) : declared_in_rtl(read_text(stem + ".rtl"));
    if (declared.size() != count) {
        throw ToolFailure(toolchain_.driver.front(),
                          text("lists {} of inline assembly in {}, and writes {}",
                               counted(declared.size(), "statement"), source, count),
                          "check its object instead");
    }
    declared_.insert(declared_.end(), declared.begin(), declared.end());
    OutputFile(stem + ".s").write(marked);
    Words machine_flags = flags_;
    std::erase_if(machine_flags, [](const std::string& flag) {
        return !flag.starts_with("-march") && !flag.starts_with("-mcpu") && !flag.starts_with("-Wa,");
    });
    run(machine_flags + Words{"-c", "-x", "assembler", "-o", stem + ".o", stem + ".s"});
    return stem + ".o";
}

std::vector<ViewCheckOptions::KnownBreak> InlineAssembly::check(const Routines& routines) const {
    std::map<std::string_view, Address> labels;
    for (const Symbol& symbol : declared_.empty() ? std::span<const Symbol>{} : routines.view().symbols.all()) {
        labels.emplace(symbol.name, symbol.address);
    }
    std::vector<ViewCheckOptions::KnownBreak> breaks;
    for (std::size_t number = 0; number < declared_.size(); ++number) {
        const auto start = labels.find(text("{}{}", start_label, number));
        const auto end = labels.find(text("{}{}", end_label, number));
        if (start == labels.end() || end == labels.end()) {
            continue; // It ends its section, so nothing runs after it.
        }
        const AddressRange range{start->second, end->second};
        if (auto found = check_clobbers(routines, range, declared_[number])) {
            breaks.push_back({range, std::move(*found)});
        }
    }
    return breaks;
}

} // namespace abide
