// The calls of the routine tests, and their right answers.
#include "harness/grade/exam.hpp"

#include "harness/choose_target.hpp"
#include "harness/declarations.hpp"
#include "harness/routine/compare.hpp"
#include "harness/routine/definitions.hpp"
#include "harness/routine/driver.hpp"
#include "harness/routine/generate.hpp"
#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"

#include "harness/grade/program_run.hpp"
#include "harness/grade/test_streams.hpp"
#include "support/temporary_folder.hpp"
#include <algorithm>

namespace abide {
namespace {

bool is_string_type(const Type& type) {
    return type.kind == Type::Kind::pointer && type.element->is_character;
}

void expect_result(const Prototype& prototype, const LabValue& value, Question& question) {
    if (prototype.result->kind == Type::Kind::nothing) {
        throw Error("`returns`", text("{} returns nothing", prototype.name), "use `buffers` or `stdout`");
    }
    const StatedValue stated = state_value("the result", prototype.result, value);
    const Input& parsed = stated.parsed;
    if (parsed.buffers.empty()) {
        question.result = parsed.arguments.front();
    } else if (is_string_type(*prototype.result) && parsed.buffers.front().is_string) {
        question.result_string = string_at(parsed.buffers.front().bytes, 0);
    } else if (std::ranges::count(parsed.buffers, Direction::out, &Buffer::direction) != 0) {
        throw Error("`returns`", "has `out`, which stands for junk", "write the values that are expected");
    } else {
        question.linked_result = stated;
    }
}

Question fixed_question(Prototype& prototype, const LabTest& test) {
    const Prototype declared = prototype;
    Words words;
    for (const LabValue& value : test.arguments) {
        words.push_back(spelling_of(
            value, words.size() < declared.parameters.size() ? declared.parameters[words.size()].type.get() : nullptr));
    }
    if (words.size() != declared.parameters.size() &&
        (words.size() < declared.parameters.size() || !declared.is_variadic)) {
        throw Error(
            "`args`",
            text("has {}, and {} takes {}", counted(words.size(), "value"), declared.name, declared.parameters.size()),
            "give one for each parameter");
    }
    Question question{.input = parse_input(prototype, words), .output = test.expected.output};
    if (test.returns) {
        expect_result(prototype, *test.returns, question);
    }
    for (const auto& [name, value] : test.buffers) {
        const std::vector<Buffer>& given = question.input.buffers;
        const auto buffer = std::ranges::find_if(
            given, [&wanted = name](const Buffer& each) { return each.name == wanted && !each.site.is_inside_buffer; });
        if (buffer == given.end() || prototype.parameters[buffer->site.holder].type->kind != Type::Kind::pointer) {
            throw Error("`buffers`", text("{} is not a parameter that is given a buffer", name),
                        "name it as in `proto`, and give it a list or a string in `args`");
        }
        const Parameter& parameter = prototype.parameters[buffer->site.holder];
        Prototype holder{.name = "`buffers`", .result = prototype.result, .parameters = {parameter}};
        const Input parsed = parse_input(holder, {spelling_of(value, parameter.type.get())});
        if (parsed.buffers.size() != 1 || parsed.buffers.front().bytes.size() > buffer->bytes.size()) {
            throw Error("`buffers`", text("{} is longer than what `args` gives, or holds pointers", name),
                        R"(give it more room, as in { value = "out[16]" })");
        }
        question.buffers[static_cast<std::size_t>(buffer - given.begin())] = parsed.buffers.front().bytes;
    }
    return question;
}

/// The simplest come first, since a student is shown the first that fails.
std::vector<Question> random_questions(const Prototype& prototype, const LabTest& test, std::uint64_t seed) {
    const Words specifications = test.random.value_or(Words{});
    require_known_names({&prototype, 1}, specifications);
    const Domain domain = parse_domain(prototype, specifications);
    require_described_pointers(prototype, domain);
    Random seeds(seed, Random::Purpose::inputs);
    std::multimap<std::size_t, Input> by_length;
    for (std::uint64_t count = 0; count < test.runs; ++count) {
        Input input;
        draw_input(prototype, domain, seeds.next() >> 32, count < test.runs / 4, input);
        by_length.emplace(join(input_text(prototype, input), "").size(), std::move(input));
    }
    std::vector<Question> questions;
    for (auto& [length, input] : by_length) {
        questions.push_back({std::move(input)});
    }
    return questions;
}

/// A test that compares nothing would give its points to anyone.
void require_comparable(const Prototype& prototype, std::vector<Question>& questions) {
    const bool prints =
        std::ranges::any_of(questions, [](const Question& each) { return each.output && each.output->whole != ""; });
    bool has_effect = prints || prototype.result->kind != Type::Kind::nothing;
    for (Question& question : questions) {
        const Observation answer = question.answer.value_or(Observation{});
        if (prototype.result->kind == Type::Kind::pointer &&
            result_text(prototype, question.input, answer).starts_with("0x")) {
            throw Error(prototype.name, "returns memory of its own, and abide cannot tell how much of it to compare",
                        "give `args`, and say in `returns` what the pointer leads to; or test it with a main of your "
                        "own in `with`");
        }
        has_effect = has_effect || !changed_buffers(question.input, answer).empty();
        question.output = prints ? question.output : std::nullopt;
    }
    if (!has_effect) {
        throw Error(prototype.name, "the reference returns, prints and changes nothing that can be compared",
                    R"(write stdout = "" if only the calling convention is to count)");
    }
}

class QuestionSetter {
public:
    QuestionSetter(const Exam& exam, Paper& paper) : exam_(&exam), paper_(&paper) {}

    PreparedTest prepare(const LabTest& test, const PreparedTest* earlier) {
        Prototype prototype = prototype_of(test);
        // A seed of its own, so that adding a test changes no other.
        std::uint64_t seed = exam_->lab.seed;
        for (const char letter : test.name) {
            seed = seed * 31 + static_cast<unsigned char>(letter);
        }
        PreparedTest prepared{.questions = test.random ? random_questions(prototype, test, seed)
                                                       : std::vector{fixed_question(prototype, test)}};
        prepared.questions.front().input.seed += test.random ? 0 : seed;
        const Signature& signature = prepared.signature.emplace(std::move(prototype), platform_of(paper_->target));
        if (const auto& reference = exam_->lab.reference; reference && !test.states_values() && !test.expected.errors &&
                                                          test.expected.output.value_or(ExpectedText{}).is_open()) {
            if (earlier != nullptr && !is_compiled(kind_of(*reference))) {
                prepared.questions = earlier->questions;
            } else {
                ask_reference(*reference, test, signature, prepared.questions);
            }
        }
        return prepared;
    }

    PreparedTest prepare_program(const LabTest& test) {
        if (test.reference_program.empty()) {
            return {.expected = test.expected};
        }
        const BuildOptions options = reference_options(test.reference_program, test);
        const auto [known, is_new] = programs_.try_emplace(options.inputs);
        if (is_new) {
            known->second = build_program(options, folders_.emplace_back().path());
        }
        return {.expected = ask_reference_program(*exam_, test, known->second)};
    }

    std::vector<StatedValue> label_values(const LabTest& test, const std::map<std::string, LabValue>& values,
                                          bool may_point) {
        std::vector<StatedValue> stated;
        for (const auto& [name, value] : values) {
            const std::vector<Member>& labels = labels_of(test).members;
            const auto label = std::ranges::find(labels, name, &Member::name);
            if (label == labels.end()) {
                throw Error(name, "is not declared in `labels`",
                            text(R"(add it there, as in labels = "int {};")", name));
            }
            if (!stated.emplace_back(state_value(name, label->type, value)).parsed.buffers.empty() && !may_point) {
                throw Error(name, "can be set only to numbers and null pointers",
                            "pass what a pointer leads to as an argument");
            }
        }
        return stated;
    }

private:
    [[nodiscard]] Prototype compile(const std::string& declarations) const {
        std::string includes;
        for (const Path& header : exam_->lab.headers) {
            includes += text("#include \"{}\"\n", header);
        }
        return compile_declarations({{includes + declarations}}, paper_->target, exam_->build_options()).front();
    }

    /// The labels' declarations become the members of a struct, after the types that the test's `proto` defines.
    const Type& labels_of(const LabTest& test) {
        const std::string types = test.prototype.substr(0, test.prototype.rfind(';', test.prototype.rfind('(')) + 1);
        const std::string source =
            text("{} struct abide_labels {{ {}; }}; void abide_labels(struct abide_labels *all)", types, test.labels);
        if (!prototypes_.contains(source)) {
            prototypes_[source] = compile(source);
        }
        return *prototypes_[source].parameters.front().type->element;
    }

    [[nodiscard]] BuildOptions reference_options(const std::vector<Path>& sources, const LabTest& test) const {
        BuildOptions options = exam_->build_options();
        options.inputs = sources;
        options.inputs.insert(options.inputs.end(), test.with.begin(), test.with.end());
        const bool is_portable =
            std::ranges::all_of(sources, [](const Path& each) { return is_compiled(kind_of(each)); });
        options.target =
            is_portable
                ? paper_->target
                : choose_target(sources, exam_->lab.targets.size() == 1 ? std::optional(paper_->target) : std::nullopt);
        // Boundary inputs make signed numbers overflow, and assembly wraps.
        options.compile_flags = Words{"-O1", "-fwrapv", "-w"} + options.compile_flags;
        return options;
    }
    const Prototype& prototype_of(const LabTest& test) {
        if (!prototypes_.contains(test.prototype)) {
            const Prototype prototype = compile(test.prototype);
            if (!prototype.is_complete()) {
                throw Error(prototype.name, "passes or returns a type whose place abide cannot work out",
                            "define each struct that is passed by value");
            }
            paper_->prototypes.push_back(prototypes_[test.prototype] = prototype);
        }
        return prototypes_[test.prototype];
    }

    void ask_reference(const Path& source, const LabTest& test, const Signature& signature,
                       std::vector<Question>& questions) {
        const BuildOptions options = reference_options({source}, test);
        const auto key = std::pair(test.with, signature.prototype.name);
        if (!references_.contains(key)) {
            Builder builder = builder_for(options, folders_.emplace_back().path());
            std::vector<Unit> units = builder.compile_inputs();
            const Target target = builder.target();
            Definitions(objects_of(units), target, join(Words(options.inputs.begin(), options.inputs.end()), ", "))
                .require(signature.prototype.name);
            units.push_back(builder.assemble_driver(driver_for({}, target)));
            references_[key] = builder.link_program(units);
        }
        const BuiltProgram& program = references_[key];
        const Signature own(signature.prototype, platform_of(program.target));
        TestStreams streams(test.input, exam_->lab.max_output);
        Session session(program, exam_->process_options(), std::nullopt);
        const auto call = [&](const Input& input) {
            return session.call(own, input, std::max<std::uint64_t>(test.max_instructions, 10'000'000));
        };
        std::vector<Observation*> answers;
        for (Question& question : questions) {
            answers.push_back(&question.answer.emplace(call(question.input)));
            if (!answers.back()->returned) {
                throw Error(source.filename(),
                            text("the reference itself crashes or loops on {}({:.200})", own.prototype.name,
                                 join(input_text(own.prototype, question.input), ", ")),
                            "narrow the test's values, or raise max_instructions");
            }
            session.flush();
            question.output.emplace(test.expected.output.value_or(test.usual_text)).whole = streams.take_output();
        }
        for (std::size_t index = 0; index < questions.size(); ++index) {
            answers[index]->nudged = nudge_inputs(own.prototype, questions[index].input, call);
        }
        require_comparable(signature.prototype, questions);
    }

    const Exam* exam_;
    Paper* paper_;
    std::map<std::string, Prototype> prototypes_;
    std::deque<TemporaryFolder> folders_; ///< The references are gone before any submission runs.
    std::map<std::pair<std::vector<Path>, std::string>, BuiltProgram> references_;
    std::map<std::vector<Path>, BuiltProgram> programs_;
};

} // namespace

void set_questions(const Exam& exam, Paper& paper, const Paper* earlier) {
    QuestionSetter setter(exam, paper);
    for (const LabTest& test : exam.lab.tests) {
        try {
            const PreparedTest* same = earlier != nullptr ? &earlier->tests[paper.tests.size()] : nullptr;
            PreparedTest& prepared = paper.tests.emplace_back(test.calls_routine() ? setter.prepare(test, same)
                                                                                   : setter.prepare_program(test));
            prepared.before = setter.label_values(test, test.before, false);
            prepared.after = setter.label_values(test, test.after, true);
        } catch (const Error& error) {
            throw at_place(test.place, error);
        }
    }
}

} // namespace abide
