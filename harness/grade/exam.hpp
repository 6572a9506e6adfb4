#pragma once

#include "harness/grade/lab.hpp"
#include "harness/grade/stated_value.hpp"
#include "harness/routine/session.hpp"
#include "support/temporary_folder.hpp"

namespace abide {

/// One call of a routine test.
struct Question {
    Input input;
    std::optional<Observation> answer; ///< The reference's.
    std::optional<ExpectedText> output;
    // Or else what the lab says.
    std::optional<Bytes> result;
    std::optional<std::string> result_string;
    std::optional<StatedValue> linked_result; ///< If it holds pointers, which are followed.
    std::map<std::size_t, Bytes> buffers;     ///< What each begins with.
};

struct PreparedTest {
    std::optional<Signature> signature; ///< Of a routine test.
    std::vector<Question> questions;
    ExpectedOutput expected; ///< Of a program.
    std::vector<StatedValue> before;
    std::vector<StatedValue> after;
};

/// What is built and worked out once for all the submissions for one target.
struct Paper {
    Target target = Target::linux_os;
    Toolchain toolchain;
    std::map<Path, Unit> harness;
    Unit driver;
    std::optional<Unit> bare_driver;
    std::vector<Prototype> prototypes;
    std::vector<PreparedTest> tests; ///< As in the lab.
};

class Exam {
public:
    /// Throws an Error that names the line of the lab which cannot be carried out, or a ToolFailure.
    Exam(Lab given, const std::optional<std::string>& compiler, bool is_confined);

    [[nodiscard]] BuildOptions build_options() const;
    [[nodiscard]] ProcessOptions process_options() const;
    /// With the toolchain and the folder. With `links` the harness can be read too.
    [[nodiscard]] Sandbox sandbox_for(const Path& work_folder, bool links) const;
    /// Throws an Error if the sandbox would let every submission read the path.
    void require_private(const Path& path) const;

    Lab lab;
    TemporaryFolder folder;
    std::vector<Paper> papers;

private:
    Paper prepare(Target target);
    void check_toolchain(const Paper& paper) const;

    std::optional<std::string> compiler_;
    bool is_confined_;
    std::vector<Path> tool_folders_;
};

/// Fills in the paper's tests and prototypes. `earlier` is the paper for another target, if there is one.
void set_questions(const Exam& exam, Paper& paper, const Paper* earlier);

} // namespace abide
