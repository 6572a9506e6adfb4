#pragma once

#include "harness/grade/conduct.hpp"
#include "harness/grade/test_run.hpp"
#include "harness/grade/work.hpp"

namespace abide {

/// Runs the tests on a student's work, each in a program that has just started. It takes over the standard streams.
class Sitting {
public:
    Sitting(const Exam& exam, const Work& work) : exam_(&exam), work_(&work) {}

    /// Throws a ToolFailure if the outcome says nothing of the student.
    TestRun run(std::size_t index);

private:
    [[nodiscard]] Policy policy() const;
    void call_routine(const LabTest& test, const PreparedTest& prepared, const BuiltProgram& program, TestRun& result);
    void run_whole_program(const LabTest& test, const BuiltProgram& program, TestRun& result);

    const Exam* exam_;
    const Work* work_;
    std::optional<Conduct> conduct_;
    std::unique_ptr<Session> session_;
    const BuiltProgram* loaded_ = nullptr;
};

} // namespace abide
