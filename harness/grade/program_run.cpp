#include "harness/grade/program_run.hpp"

#include "harness/grade/surroundings.hpp"
#include "harness/grade/test_streams.hpp"

#include <unistd.h>

namespace abide {

ProgramRun run_in_own_folder(const Exam& exam, const LabTest& test, RunOptions options, const RunEvents& events) {
    options.argument_zero = "program";
    options.process.program = ".." / options.process.program;
    options.process.owns_folder = true;
    options.process.limits.instructions = options.process.limits.instructions.value_or(test.max_instructions);
    std::ranges::transform(test.arguments, std::back_inserter(options.process.arguments), &LabValue::text);
    const Path home = current_folder();
    const Path folder = home / ".test";
    std::filesystem::create_directory(folder);
    std::filesystem::current_path(folder);
    for (const auto& [name, contents] : test.input_files) {
        OutputFile(name).write(contents);
    }
    ProgramRun done;
    {
        TestStreams streams(test.input, exam.lab.max_output);
        try {
            done.run = run_program(options, events);
        } catch (const Error& error) {
            done.run.failure = error;
        }
        done.output = streams.take_output();
        done.errors = streams.take_errors();
    }
    for (const auto& [name, expected] : test.expected.files) {
        if (std::error_code absent; is_regular_file(std::filesystem::symlink_status(folder / name, absent)) &&
                                    access((folder / name).c_str(), R_OK) == 0) {
            done.files[name] = MappedFile(folder / name).characters();
        }
    }
    std::filesystem::current_path(home);
    if (!test.expected.files.empty() || !done.run.guest_succeeded()) {
        require_free_space();
    }
    remove_tree(folder);
    return done;
}

ExpectedOutput ask_reference_program(const Exam& exam, const LabTest& test, const BuiltProgram& reference) {
    constexpr std::uint64_t least_limit = 100'000'000;
    const Path home = current_folder();
    std::filesystem::current_path(reference.executable.parent_path());
    RunOptions options{.process = exam.process_options(), .policy = {.enabled = false}};
    options.process.program = reference.executable.filename();
    options.process.limits.instructions = std::max(test.max_instructions, least_limit);
    const ProgramRun done =
        run_in_own_folder(exam, test, options, {.on_start = [] {}, .on_finding = [](const Finding&) {}});
    std::filesystem::current_path(home);
    const Path name = test.reference_program.front().filename();
    if (done.run.failure || done.run.ending.kind != Ending::Kind::exited) {
        throw Error(name, "the reference program itself crashes or loops",
                    "check the test's input, or raise max_instructions");
    }
    ExpectedOutput expected = test.expected;
    for (const auto& [text, found] : {std::pair(&expected.output, &done.output), {&expected.errors, &done.errors}}) {
        if (auto& wanted = *text; wanted && wanted->is_open()) {
            wanted->whole = *found;
        }
    }
    for (auto& [file, wanted] : expected.files) {
        if (wanted.is_open() && !done.files.contains(file)) {
            throw Error(name, text("the reference program does not write {}", file), "check the file's name");
        }
        wanted.whole = wanted.is_open() ? done.files.at(file) : wanted.whole;
    }
    expected.status = expected.status.value_or(done.run.ending.code);
    return expected;
}

} // namespace abide
