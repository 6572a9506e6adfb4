#pragma once

#include "harness/grade/exam.hpp"
#include "harness/grade/submission.hpp"

namespace abide {

/// A student's files, built in the current folder. A file that cannot be built costs only the tests that need it.
class Work {
public:
    struct Program {
        std::optional<BuiltProgram> built;
        std::vector<Error> problems; ///< Why it could not be built, or lacks parts.
        Words missing;               ///< The symbols that a trap stands in for.
    };

    /// Builds everything that the tests need. Throws a ToolFailure.
    Work(const Exam& exam, const std::vector<HandedIn>& files);

    [[nodiscard]] const Paper& paper() const { return *paper_; }
    [[nodiscard]] const std::string& warnings() const { return warnings_; }
    [[nodiscard]] const Program& program_for(const LabTest& test) const { return programs_.at(key_of(test)); }
    /// Empty if the test's files define it.
    [[nodiscard]] std::vector<Error> why_undefined(const LabTest& test, const std::string& routine) const;

private:
    using Key = std::tuple<bool, std::vector<Path>, Words>;

    static Key key_of(const LabTest& test) { return {test.calls_routine(), test.with, test.files}; }
    [[nodiscard]] std::vector<Unit> units_for(const LabTest& test) const;
    [[nodiscard]] std::vector<Error> problems_for(const LabTest& test) const;
    void build(const Paper& paper, const std::vector<Path>& sources);
    [[nodiscard]] std::size_t count_problems() const;
    Program link(const LabTest& test, Builder& builder) const;

    const Exam* exam_;
    const Paper* paper_;
    std::map<std::string, Unit> units_; ///< By file, as the problems are.
    std::map<std::string, Error> problems_;
    std::string warnings_;
    std::map<Key, Program> programs_;
};

} // namespace abide
