#include "harness/grade/test_runner.hpp"

#include "harness/routine/value_text.hpp"
#include "harness/run.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi_checks/dynamic/checker.hpp"
#include "harness/build_advice.hpp"
#include "harness/grade/leaks.hpp"
#include "harness/grade/program_run.hpp"
#include "harness/grade/surroundings.hpp"
#include "harness/grade/test_streams.hpp"
#include "support/temporary_folder.hpp"
#include <algorithm>

namespace abide {
namespace {

void compare_text(const std::string& place, std::string found, const std::optional<ExpectedText>& expected,
                  TestRun& result) {
    if (auto wrong = expected ? match_text(place, std::move(found), *expected) : std::nullopt) {
        result.wrong_texts.push_back(std::move(*wrong));
    }
}

void compare_program(const ProgramRun& done, const ExpectedOutput& expected, TestRun& result) {
    compare_text("the output", done.output, expected.output, result);
    compare_text("the error output", done.errors, expected.errors, result);
    for (const auto& [name, contents] : expected.files) {
        if (const auto file = done.files.find(name); file != done.files.end()) {
            compare_text(name, file->second, contents, result);
        } else {
            result.wrong_value = {text("the file {}", name), "missing", "written"};
        }
    }
    if (expected.status && *expected.status != done.run.ending.code) {
        result.wrong_value = {"the exit status", std::to_string(done.run.ending.code),
                              std::to_string(*expected.status)};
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
bool has_to_reach_end(const LabTest& test, const ExpectedOutput& expected, const Paper& paper) {
    const bool has_own_main = std::ranges::any_of(test.with, [&](const Path& file) {
        return any_object_has(paper.harness.at(file).objects, &ObjectSummary::global_symbols,
                              paper.target == Target::macos ? "_main" : "main");
    });
    const auto may_be_empty = [](const std::optional<ExpectedText>& each) {
        return !each || !match_text("", "", *each);
    };
    return has_own_main && expected.status.value_or(0) == 0 && may_be_empty(expected.output) &&
           may_be_empty(expected.errors) && expected.files.empty();
}

} // namespace

Policy TestRunner::policy(const LabTest& test) const {
    return {.strict = exam_->lab.strict,

            .watches_heap = test.forbids_leaks,
            .allowances = test.allowances,
            .prototypes = work_->paper().prototypes};
}

ProcessOptions TestRunner::process_options() const {
    ProcessOptions options = exam_->process_options();
    if (recorder_ != nullptr) {
        recorder_->attach_to(options.events);
    }
    return options;
}

void TestRunner::load(const LabTest& test, const BuiltProgram& program) {
    if (loaded_ != &program || loaded_allowances_ != test.allowances) {
        const bool traces = std::ranges::any_of(exam_->lab.tests,
                                                [](const LabTest& each) { return each.requirements.concern_calls(); });
        Watchers watchers{traces ? [this](const TraceEvent& event) { conduct_->on_trace(event); } : CallTrace::Sink{}};
        if (recorder_ != nullptr) {
            watchers.on_finding = [this](const Finding& finding) { recorder_->note(finding); };
        }
        session_.reset();
        session_ = std::make_unique<Session>(program, process_options(), policy(test), watchers);
        loaded_ = &program;
        loaded_allowances_ = test.allowances;
    }
    session_->start_afresh();
    if (test.requirements.concern_instructions()) {
        // What earlier tests have run does not count. This drops all translations, so other tests do without it.
        session_->inspect([](Checker& checker, const Locator&) { static_cast<void>(checker.take_executed_code()); });
    }
}

void TestRunner::look_for_leaks(Checker& checker, const std::optional<std::vector<Bytes>>& handed_back,
                                TestRun& result) const {
    const auto is_students = [this](const Location& place) { return conduct_ && conduct_->is_students(place); };
    if (auto leak = find_leaks(checker, handed_back, is_students)) {
        result.breaches = {std::move(*leak)};
    }
}

void TestRunner::judge_return(const LabTest& test, const PreparedTest& prepared, const Observation& seen,
                              TestRun& result) {
    const Question& question = prepared.questions[result.question];
    const Prototype& prototype = prepared.signature.value().prototype; // NOLINT(bugprone-unchecked-optional-access)
    result.wrong_value = compare_calls(prototype, question.input, seen, expected_of(question, seen), test.tolerance);
    if (question.linked_result && !result.wrong_value) {
        result.wrong_value = compare_stated(*question.linked_result, seen.result, session_->machine(), test.tolerance);
    }
    if (!result.wrong_value) {
        result.wrong_value = compare_labels(prepared.after, session_->machine(), test.tolerance);
    }
    if (test.forbids_leaks) {
        std::vector<Bytes> handed_back = seen.buffers;
        handed_back.push_back(seen.result);
        session_->inspect([&](Checker& checker, const Locator&) { look_for_leaks(checker, handed_back, result); });
    }
}

void TestRunner::call_routine(const LabTest& test, const PreparedTest& prepared, const BuiltProgram& program,
                              TestRun& result) {
    constexpr std::uint64_t drivers_instructions = 3;
    const Signature& signature = prepared.signature.value(); // NOLINT(bugprone-unchecked-optional-access)
    TestStreams streams(test.input, exam_->lab.max_output);
    load(test, program);
    set_labels(prepared.before, session_->machine());
    std::vector<Finding> findings;
    for (const std::size_t end = recorder_ != nullptr ? result.question + 1 : prepared.questions.size();;
         ++result.question) {
        const Question& question = prepared.questions[result.question];
        // Good string routines read whole aligned blocks.
        session_->set_read_block(
            test.read_block.value_or(std::ranges::any_of(question.input.buffers, &Buffer::is_string) ? 16 : 1));
        // What an earlier call has handed back is no leak of this one.
        session_->inspect(
            [&](Checker& checker, const Locator&) { test.forbids_leaks ? checker.forget_heap() : void(); });
        const Observation seen = session_->call(signature, question.input, test.max_instructions);
        session_->inspect([&](Checker& checker, const Locator& locator) { conduct_->inspect(checker, locator); });
        result.instructions += seen.instructions - std::min(seen.instructions, drivers_instructions);
        result.run = seen.trouble ? *seen.trouble : RunResult{};
        add_new_findings(result.run.findings, findings);
        result.exited_in_routine = !seen.returned && result.run.ending.kind == Ending::Kind::exited;
        if (seen.returned) {
            judge_return(test, prepared, seen, result);
        }
        if (seen.returned && (question.output || test.expected.errors)) {
            add_new_findings(session_->totals().findings, findings);
            session_->flush();
            compare_text("the output", streams.take_output(), question.output, result);
            compare_text("the error output", streams.take_errors(), test.expected.errors, result);
        }
        const bool has_failed =
            !seen.returned || result.wrong_value || !result.wrong_texts.empty() || !result.breaches.empty() ||
            std::ranges::any_of(findings, [&](const Finding& each) {
                return each.severity == Severity::error && !exam_->lab.penalties.contains(each.rule);
            });
        if (has_failed || prepared.questions.size() == 1) {
            result.invocation =
                text("{}({})", signature.prototype.name, join(input_text(signature.prototype, question.input), ", "));
        }
        if (has_failed || result.question + 1 == end) {
            break;
        }
    }
    add_new_findings(session_->totals().findings, findings);
    result.run.findings = std::move(findings);
}

void TestRunner::run_whole_program(const LabTest& test, const PreparedTest& prepared, const BuiltProgram& program,
                                   TestRun& result) {
    session_.reset();
    loaded_ = nullptr;
    RunOptions options{.process = process_options(), .policy = policy(test)};
    options.process.program = program.executable;
    options.policy.assembled_code = program.assembled_code;
    TestRun at_end;
    const auto on_end = [&](Checker& checker, const Locator& locator) {
        conduct_->inspect(checker, locator);
        at_end.exited_in_routine = has_to_reach_end(test, prepared.expected, work_->paper()) &&
                                   is_in_students_code(checker.scene(), exam_->lab, test);
        at_end.wrong_value = compare_labels(prepared.after, checker.scene().context.machine, test.tolerance);
        if (test.forbids_leaks) {
            look_for_leaks(checker, std::nullopt, at_end);
        }
    };
    RunEvents events{
        .on_loaded = [&](Machine& machine) { set_labels(prepared.before, machine); },
        .on_start = [] {},
        .on_end = on_end,
        .on_finding = [this](const Finding& finding) { recorder_ != nullptr ? recorder_->note(finding) : void(); }};
    if (test.requirements.concern_calls()) {
        events.on_trace = [&](const TraceEvent& event) { conduct_->on_trace(event); };
    }
    const ProgramRun done = run_in_own_folder(*exam_, test, options, events);
    use_standard_surroundings(); // The guest may have changed the umask.
    result.run = done.run;
    result.instructions = done.run.instructions;
    result.invocation = join(Words{"program"} + done.run.arguments, " ");
    if (!done.run.failure && done.run.ending.kind == Ending::Kind::exited) {
        result.exited_in_routine = at_end.exited_in_routine;
        result.wrong_value = at_end.wrong_value;
        result.breaches = at_end.breaches;
        compare_program(done, prepared.expected, result);
    }
}

Replay TestRunner::replay(std::size_t index, const TestRun& failed) {
    constexpr std::size_t most_steps = 20'000;
    const LabTest& test = exam_->lab.tests[index];
    const PreparedTest& prepared = work_->paper().tests[index];
    const Path work = current_folder();
    // The teacher's sources may hold the hidden tests, and a `.loc` directive can name any file.
    Recorder recorder(most_steps, [&](const Location& place) {
        const Path name = place.source_path.lexically_normal().lexically_relative(work);
        return std::ranges::count(exam_->lab.files, name.native()) != 0;
    });
    recorder_ = &recorder;
    loaded_ = nullptr;
    conduct_.emplace(test.requirements, test.with);
    TestRun result{.question = failed.question};
    try {
        const BuiltProgram& program =
            work_->program_for(test).built.value(); // NOLINT(bugprone-unchecked-optional-access)
        test.calls_routine() ? call_routine(test, prepared, program, result)
                             : run_whole_program(test, prepared, program, result);
    } catch (const Error& error) {
        result.run.failure = error;
    }
    session_.reset();
    loaded_ = nullptr;
    recorder_ = nullptr;
    close_all_but_hidden();
    return recorder.finish(test.name + ": " + failed.invocation, result.run);
}

TestRun TestRunner::run(std::size_t index) {
    const LabTest& test = exam_->lab.tests[index];
    const PreparedTest& prepared = work_->paper().tests[index];
    const Work::Program& program = work_->program_for(test);
    TestRun result{.problems = prepared.signature ? work_->why_undefined(test, prepared.signature->prototype.name)
                                                  : std::vector<Error>{},
                   .input = test.input};
    if (!result.problems.empty() || !program.built) {
        return {.problems = result.problems.empty() ? program.problems : result.problems};
    }
    Conduct& conduct = conduct_.emplace(test.requirements, test.with);
    try {
        test.calls_routine() ? call_routine(test, prepared, *program.built, result)
                             : run_whole_program(test, prepared, *program.built, result);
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
    std::ranges::copy(conduct.breaches(is_right && (result.invocation.empty() || prepared.questions.size() <= 1)),
                      std::back_inserter(result.breaches));
    return result;
}

} // namespace abide
