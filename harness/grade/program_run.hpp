// One run of a whole program for a test, in a folder of its own. The student's and the reference's go the same way.
#pragma once

#include "harness/grade/exam.hpp"
#include "harness/run.hpp"

namespace abide {

struct ProgramRun {
    RunResult run;
    std::string output;
    std::string errors;
    std::map<std::string, std::string> files; ///< Of those that the test expects, the ones that were written.
};

/// `options` names the program from the current folder, in which the test's own is made and removed again.
ProgramRun run_in_own_folder(const Exam& exam, const LabTest& test, RunOptions options, const RunEvents& events);

/// The test's expectations, with those that it leaves open taken from its reference program. Throws an Error.
ExpectedOutput ask_reference_program(const Exam& exam, const LabTest& test, const BuiltProgram& reference);

} // namespace abide
