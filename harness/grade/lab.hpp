// A lab file, read and checked. docs/grading.md describes each key.
#pragma once

#include "abi_checks/policy.hpp"
#include "harness/grade/marks.hpp"
#include "harness/toolchain.hpp"
#include "support/error.hpp"

#include <map>

namespace abide {

/// An argument or a result, whose spelling depends on the type that it turns out to have.
struct LabValue {
    enum class Kind : std::uint8_t { spelt, string, list };

    Kind kind = Kind::spelt;
    std::string text;
    std::vector<LabValue> items;
};

/// Each name is a shell pattern.
struct Requirements {
    bool must_recurse = false;
    Words must_call;
    Words must_not_call;
    Words must_use;
    Words must_not_use;

    [[nodiscard]] bool concern_calls() const { return must_recurse || !must_call.empty() || !must_not_call.empty(); }
    [[nodiscard]] bool concern_instructions() const { return !must_use.empty() || !must_not_use.empty(); }
};

struct LabTest {
    std::string name;
    std::string place; ///< "lab.toml:12"
    double points = 1;
    Audience visibility = Audience::visible;
    std::vector<Path> with;
    Requirements requirements;
    std::uint64_t max_instructions = 0;
    std::vector<LabValue> arguments;
    std::string input;
    std::optional<std::string> output;
    bool ignores_whitespace = false;

    // A routine's.
    std::string prototype;
    std::optional<LabValue> returns;
    std::map<std::string, LabValue> buffers;
    std::optional<Words> random; ///< NAME=SPEC
    std::uint64_t runs = 0;
    std::optional<std::uint64_t> read_block;
    std::optional<double> tolerance;

    // A program's.
    std::optional<int> status;
    std::map<std::string, std::string> input_files;
    std::map<std::string, std::string> output_files;

    [[nodiscard]] bool calls_routine() const { return !prototype.empty(); }
};

struct Lab {
    Path path;
    Path folder; ///< Absolute.
    std::string name;
    Words files;
    std::vector<Target> targets;
    std::optional<Path> reference;
    std::optional<Path> solution;
    std::vector<Path> provided;
    std::vector<Path> headers;
    bool strict = false;
    bool uses_m4 = false;
    Words compile_flags;
    Words link_flags;
    std::vector<Allowance> allowances;
    std::map<Rule, double> penalties;
    std::uint64_t seed = 0;
    std::uint64_t max_memory = 0;
    std::uint64_t max_output = 0;
    std::vector<LabTest> tests;
    std::set<Path> used_files; ///< All that it names, itself too, but for the solution. They are absolute.
};

/// Throws an Error that names the line.
Lab read_lab(const Path& path);

/// The same trouble, as one of that place in the lab file.
inline Error at_place(const std::string& place, const Error& error) {
    return {place, error.what(), error.advice(), error.tool_output()};
}

} // namespace abide
