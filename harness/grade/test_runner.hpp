#pragma once

#include "harness/grade/conduct.hpp"
#include "harness/grade/test_run.hpp"
#include "harness/grade/work.hpp"
#include "harness/replay/recorder.hpp"

namespace abide {

/// Runs the tests on a student's work, each in a program that has just started. It takes over the standard streams.
class TestRunner {
public:
    TestRunner(const Exam& exam, const Work& work) : exam_(&exam), work_(&work) {}

    /// Throws a ToolFailure if the outcome says nothing of the student.
    TestRun run(std::size_t index);
    /// Runs the test again, or of its calls the one that failed, and records the student's own code.
    Replay replay(std::size_t index, const TestRun& failed);

private:
    [[nodiscard]] Policy policy(const LabTest& test) const;
    [[nodiscard]] ProcessOptions process_options() const;
    void load(const LabTest& test, const BuiltProgram& program);
    void judge_return(const LabTest& test, const PreparedTest& prepared, const Observation& seen, TestRun& result);
    void look_for_leaks(Checker& checker, const std::optional<std::vector<Bytes>>& handed_back, TestRun& result) const;
    void call_routine(const LabTest& test, const PreparedTest& prepared, const BuiltProgram& program, TestRun& result);
    void run_whole_program(const LabTest& test, const PreparedTest& prepared, const BuiltProgram& program,
                           TestRun& result);

    const Exam* exam_;
    const Work* work_;
    std::optional<Conduct> conduct_;
    std::unique_ptr<Session> session_;
    const BuiltProgram* loaded_ = nullptr;
    std::vector<Allowance> loaded_allowances_;
    Recorder* recorder_ = nullptr; ///< During a replay.
};

} // namespace abide
