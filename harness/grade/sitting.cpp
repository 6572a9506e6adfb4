#include "harness/grade/sitting.hpp"

#include "harness/routine/value_text.hpp"
#include "harness/run.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi_checks/checker.hpp"
#include "harness/build_advice.hpp"
#include "harness/grade/surroundings.hpp"
#include "harness/grade/test_streams.hpp"
#include "support/temporary_folder.hpp"
#include <algorithm>
#include <sstream>

namespace abide {
namespace {

void compare_text(const LabTest& test, const std::string& place, const std::string& found, const std::string& expected,
                  TestRun& result) {
    const auto words_in = [](const std::string& all) {
        std::istringstream stream(all);
        return Words(std::istream_iterator<std::string>(stream), {});
    };
    // An expected file is cleaned of carriage returns, so the output has to be too.
    if (test.ignores_whitespace ? words_in(found) != words_in(expected)
                                : found != expected && replaced(found, "\r\n", "\n") != expected) {
        result.wrong_texts.push_back({place, found, expected});
    }
}

/// What the lab does not speak of may be anything.
Observation expected_of(const Question& question, const Observation& seen) {
    if (question.answer) {
        return *question.answer;
    }
    Observation expected{.returned = true,
                         .result = question.result.value_or(seen.result),
                         .places = seen.places,
                         .buffers = seen.buffers,
                         .outside_pointers = seen.outside_pointers};
    expected.result_string = question.result || question.result_string ? question.result_string : seen.result_string;
    if (question.result_string && !seen.result_string) {
        expected.result.assign(sizeof(Address), std::byte{1});
    }
    for (const auto& [index, start] : question.buffers) {
        std::ranges::copy(start, expected.buffers[index].begin());
    }
    return expected;
}

void add_new_findings(const std::vector<Finding>& more, std::vector<Finding>& all) {
    std::ranges::copy_if(more, std::back_inserter(all), [&](const Finding& finding) {
        return std::ranges::none_of(all, [&](const Finding& known) {
            return known.rule == finding.rule && known.story.location.address == finding.story.location.address;
        });
    });
}

/// Whether the innermost of the user's routines that are open is in one of the student's files.
bool is_in_students_code(const Scene& scene, const Lab& lab, const LabTest& test) {
    std::vector<const Block*> blocks{&scene.block};
    const auto frames = scene.stack.frames();
    for (auto frame = frames.rbegin(); frame != frames.rend() && !frame->is_root(); ++frame) {
        blocks.insert(blocks.end(), {frame->left_by, frame->entry, frame->call_site});
    }
    std::erase(blocks, nullptr);
    for (const Block* block : blocks) {
        const Location place = scene.locate(block->last_instruction());
        if (std::ranges::count(test.with, place.source_path.lexically_normal()) != 0) {
            return false;
        }
        if (std::ranges::count(lab.files, place.file) != 0) {
            return true;
        }
    }
    return false;
}

/// Whether only the end of the teacher's main shows that the test is passed. A routine that ends the program with
/// status 0 then looks just like one that is right.
bool has_to_reach_end(const LabTest& test, const Paper& paper) {
    const bool has_own_main = std::ranges::any_of(test.with, [&](const Path& file) {
        return any_object_has(paper.harness.at(file).objects, &ObjectSummary::global_symbols,
                              paper.target == Target::macos ? "_main" : "main");
    });
    return has_own_main && test.status.value_or(0) == 0 && test.output.value_or("").empty() &&
           test.output_files.empty();
}

} // namespace

Policy Sitting::policy() const {
    return {.strict = exam_->lab.strict, .allowances = exam_->lab.allowances, .prototypes = work_->paper().prototypes};
}

void Sitting::call_routine(const LabTest& test, const PreparedTest& prepared, const BuiltProgram& program,
                           TestRun& result) {
    const Signature& signature = prepared.signature.value(); // NOLINT(bugprone-unchecked-optional-access)
    TestStreams streams(test.input, exam_->lab.max_output);
    if (loaded_ != &program) {
        const bool traces = std::ranges::any_of(exam_->lab.tests,
                                                [](const LabTest& each) { return each.requirements.concern_calls(); });
        session_.reset();
        session_ = std::make_unique<Session>(
            program, exam_->process_options(), policy(), 1,
            Watchers{traces ? [this](const TraceEvent& event) { conduct_->on_trace(event); } : CallTrace::Sink{}});
        loaded_ = &program;
    }
    session_->start_afresh();
    session_->inspect([](Checker& checker, const Locator&) { static_cast<void>(checker.take_executed_code()); });
    std::vector<Finding> findings;
    for (const Question& question : prepared.questions) {
        // Good string routines read whole aligned blocks.
        session_->set_read_block(
            test.read_block.value_or(std::ranges::any_of(question.input.buffers, &Buffer::is_string) ? 16 : 1));
        const Observation seen = session_->call(signature, question.input, test.max_instructions);
        session_->inspect([&](Checker& checker, const Locator& locator) { conduct_->inspect(checker, locator); });
        result.run = seen.trouble.value_or(RunResult{});
        add_new_findings(result.run.findings, findings);
        result.exited_in_routine = !seen.returned && result.run.ending.kind == Ending::Kind::exited;
        result.wrong_value = seen.returned ? compare_calls(signature.prototype, question.input, seen,
                                                           expected_of(question, seen), test.tolerance)
                                           : std::nullopt;
        if (seen.returned && question.output) {
            add_new_findings(session_->totals().findings, findings);
            session_->flush();
            compare_text(test, "the output", streams.take_output(), *question.output, result);
        }
        const bool has_failed =
            !seen.returned || result.wrong_value || !result.wrong_texts.empty() ||
            std::ranges::any_of(findings, [&](const Finding& each) {
                return each.severity == Severity::error && !exam_->lab.penalties.contains(each.rule);
            });
        if (has_failed || prepared.questions.size() == 1) {
            result.invocation =
                text("{}({})", signature.prototype.name, join(input_text(signature.prototype, question.input), ", "));
        }

        if (has_failed) {
            break;
        }
    }
    add_new_findings(session_->totals().findings, findings);
    result.run.findings = std::move(findings);
}

void Sitting::run_whole_program(const LabTest& test, const BuiltProgram& program, TestRun& result) {
    session_.reset();
    loaded_ = nullptr;
    RunOptions options{.process = exam_->process_options(), .argument_zero = "program", .policy = policy()};
    options.process.program = ".." / program.executable;
    options.process.owns_folder = true;
    options.process.limits.instructions = test.max_instructions;
    std::ranges::transform(test.arguments, std::back_inserter(options.process.arguments), &LabValue::text);
    options.policy.assembled_code = program.assembled_code;
    result.invocation = join(Words{"program"} + options.process.arguments, " ");
    bool ends_in_routine = false;
    const auto on_end = [&](Checker& checker, const Locator& locator) {
        conduct_->inspect(checker, locator);
        ends_in_routine =
            has_to_reach_end(test, work_->paper()) && is_in_students_code(checker.scene(), exam_->lab, test);
    };
    RunEvents events{.on_start = [] {}, .on_end = on_end, .on_finding = [](const Finding&) {}};
    if (test.requirements.concern_calls()) {
        events.on_trace = [&](const TraceEvent& event) { conduct_->on_trace(event); };
    }

    const Path folder = options.source_folder / ".test";
    std::filesystem::create_directory(folder);
    std::filesystem::current_path(folder);
    for (const auto& [name, contents] : test.input_files) {
        OutputFile(name).write(contents);
    }
    std::optional<TestStreams> streams(std::in_place, test.input, exam_->lab.max_output);
    try {
        result.run = run_program(options, events);
    } catch (const Error& error) {
        result.run.failure = error;
    }
    if (!result.run.failure && result.run.ending.kind == Ending::Kind::exited) {
        result.exited_in_routine = ends_in_routine;
        if (test.output) {
            compare_text(test, "the output", streams->take_output(), *test.output, result);
        }
        for (const auto& [name, expected] : test.output_files) {
            if (std::error_code absent; is_regular_file(std::filesystem::symlink_status(folder / name, absent)) &&
                                        access((folder / name).c_str(), R_OK) == 0) {
                compare_text(test, name, std::string(MappedFile(folder / name).characters()), expected, result);
            } else {
                result.wrong_value = {text("the file {}", name), "missing", "written"};
            }
        }
        if (test.status && *test.status != result.run.ending.code) {
            result.wrong_value = {"the exit status", std::to_string(result.run.ending.code),
                                  std::to_string(*test.status)};
        }
    }
    streams.reset();
    std::filesystem::current_path(options.source_folder);
    if (result.wrong_value || !result.wrong_texts.empty() || result.run.ending.kind != Ending::Kind::exited) {
        require_free_space();
    }
    remove_tree(folder);
    use_standard_surroundings(); // The guest may have changed the umask.
}

TestRun Sitting::run(std::size_t index) {
    const LabTest& test = exam_->lab.tests[index];
    const PreparedTest& prepared = work_->paper().tests[index];
    const Work::Program& program = work_->program_for(test);
    TestRun result{.problems = prepared.signature ? work_->why_undefined(prepared.signature->prototype.name)
                                                  : std::vector<Error>{},
                   .input = test.input};
    if (!result.problems.empty() || !program.built) {
        return {.problems = result.problems.empty() ? program.problems : result.problems};
    }
    Conduct& conduct = conduct_.emplace(test.requirements, test.with);
    try {
        test.calls_routine() ? call_routine(test, prepared, *program.built, result)
                             : run_whole_program(test, *program.built, result);
    } catch (const Error& error) {
        result.run.failure = error;
        loaded_ = nullptr;
    }
    close_all_but_hidden(); // So that nothing of one test reaches the next.

    const Ending& ending = result.run.ending;
    result.wrote_too_much = ending.kind == Ending::Kind::signalled && ending.code == SIGXFSZ;
    if (const auto& failure = result.run.failure; failure && failure->is_tool_failure()) {
        throw ToolFailure(test.name, failure->what(), failure->advice());
    }
    if (const auto& failure = result.run.failure) {
        return {.problems = {*failure}};
    }
    if ((ending.from_outside && !result.wrote_too_much) ||
        (ending.kind == Ending::Kind::limit_reached && ending.limit == Limit::time)) {
        throw ToolFailure(test.name,
                          ending.from_outside ? "was stopped by " + signal_name(ending.code)
                                              : "ran out of time before it ran out of instructions",
                          "grade it again, or look at it yourself");
    }
    const std::string stopped_in = result.run.last_moment ? result.run.last_moment->location.function : "";
    if (std::ranges::count(program.missing, stopped_in) + std::ranges::count(program.missing, '_' + stopped_in) != 0) {
        return {.problems = program.problems};
    }
    const bool is_right = ending.kind == Ending::Kind::exited && !result.exited_in_routine && !result.wrong_value &&
                          result.wrong_texts.empty() && result.problems.empty();
    if (!is_right && !program.missing.empty()) {
        result.problems = program.problems;
    }
    result.breaches = conduct.breaches(is_right && (result.invocation.empty() || prepared.questions.size() <= 1));
    return result;
}

} // namespace abide
