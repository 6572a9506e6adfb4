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
    enum class Kind : std::uint8_t { spelt, string, list, linked_list };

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

/// What a stream or a file has to hold.
struct ExpectedText {
    std::optional<std::string> whole;
    Words parts;    ///< Each has to be there.
    Words patterns; ///< Each has to match somewhere.
    bool ignores_case = false;
    bool ignores_whitespace = false;
    bool ignores_last_lines = false; ///< The blank ones, and the last line's end: an editor may change those in a file.
    bool is_exact = false;           ///< Not even carriage returns are ignored.
    std::optional<double> tolerance; ///< For the numbers in it.

    /// Then the reference's text is expected.
    [[nodiscard]] bool is_open() const { return !whole && parts.empty() && patterns.empty(); }
};

/// What a test expects of a program, or of what a routine prints.
struct ExpectedOutput {
    std::optional<ExpectedText> output;
    std::optional<ExpectedText> errors;
    std::map<std::string, ExpectedText> files;
    std::optional<int> status;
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
    ExpectedOutput expected;
    ExpectedText usual_text; ///< How a text is compared that the test does not speak of.
    Words files;             ///< Of the lab's, those that it is about.
    std::vector<Allowance> allowances;
    std::string hint;
    bool is_extra_credit = false;
    bool forbids_leaks = false;
    std::map<std::uint64_t, double> points_by_instructions; ///< For a pass in at most so many.
    std::string labels;                                     ///< C declarations of variables in the student's data.
    std::map<std::string, LabValue> before;
    std::map<std::string, LabValue> after;

    // A routine's.
    std::string prototype;
    std::optional<LabValue> returns;
    std::map<std::string, LabValue> buffers;
    std::optional<Words> random; ///< NAME=SPEC
    std::uint64_t runs = 0;
    std::optional<std::uint64_t> read_block;
    std::optional<double> tolerance;

    // A program's.
    std::map<std::string, std::string> input_files;
    std::vector<Path> reference_program; ///< If anything is expected to be like the reference's.

    [[nodiscard]] bool calls_routine() const { return !prototype.empty(); }
    [[nodiscard]] bool states_values() const { return returns || !buffers.empty() || !after.empty(); }
    [[nodiscard]] double most_points() const {
        return points_by_instructions.empty() ? points : points_by_instructions.begin()->second;
    }
};

/// A date and time, as seconds since 1970 on the local clock.
struct Moment {
    std::int64_t seconds = 0;
    std::optional<std::int64_t> offset; ///< Of that clock from UTC, in seconds, if it is known.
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
    LatePolicy late;
    std::optional<Moment> due;
    std::vector<LabTest> tests;
    Words notes;               ///< For `lab check`.
    std::set<Path> used_files; ///< All that it names, itself too, but for the solution. They are absolute.
};

/// Throws an Error that names the line.
Lab read_lab(const Path& path);

/// The same trouble, as one of that place in the lab file.
inline Error at_place(const std::string& place, const Error& error) {
    return {place, error.what(), error.advice(), error.tool_output()};
}

} // namespace abide
