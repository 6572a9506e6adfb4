// The calls of the routine tests, and their right answers.
#include "harness/grade/exam.hpp"

#include "harness/choose_target.hpp"
#include "harness/declarations.hpp"
#include "harness/routine/compare.hpp"
#include "harness/routine/driver.hpp"
#include "harness/routine/generate.hpp"
#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"

#include "harness/grade/test_streams.hpp"
#include "support/temporary_folder.hpp"
#include <algorithm>

namespace abide {
namespace {

bool is_string_type(const Type& type) {
    return type.kind == Type::Kind::pointer && type.element->is_character;
}

/// As `abide call` takes it. `type` is null for a variadic argument.
std::string spelling_of(const LabValue& value, const Type* type) {
    if (value.kind != LabValue::Kind::list) {
        return value.kind == LabValue::Kind::string && (type == nullptr || is_string_type(*type))
                   ? quoted_string(value.text)
                   : value.text;
    }
    const bool is_pointer = type != nullptr && type->kind == Type::Kind::pointer;
    Words items;
    for (const LabValue& item : value.items) {
        const bool is_member = type != nullptr && type->is_record() && items.size() < type->members.size();
        const Type* element = type != nullptr ? type->element.get() : nullptr;
        items.push_back(spelling_of(item, is_member ? type->members[items.size()].type.get() : element));
    }
    return is_pointer ? text("[{}]", join(items, ", ")) : text("{{{}}}", join(items, ", "));
}

void expect_result(const Prototype& prototype, const LabValue& value, Question& question) {
    if (prototype.result->kind == Type::Kind::nothing) {
        throw Error("`returns`", text("{} returns nothing", prototype.name), "use `buffers` or `stdout`");
    }
    Prototype holder{
        .name = prototype.name, .result = prototype.result, .parameters = {{"`returns`", prototype.result}}};
    const Input parsed = parse_input(holder, {spelling_of(value, prototype.result.get())});
    if (parsed.buffers.empty()) {
        question.result = parsed.arguments.front();
    } else if (is_string_type(*prototype.result) && parsed.buffers.front().is_string) {
        question.result_string = string_at(parsed.buffers.front().bytes, 0);
    } else {
        throw Error("`returns`", "a pointer can be expected to be only null or a string",
                    "leave it out, and the reference's result is expected");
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
    Question question{.input = parse_input(prototype, words), .output = test.output};
    if (test.returns) {
        expect_result(prototype, *test.returns, question);
    }
    for (const auto& [name, value] : test.buffers) {
        const std::vector<Buffer>& given = question.input.buffers;
        const auto buffer = std::ranges::find_if(
            given, [&wanted = name](const Buffer& each) { return each.name == wanted && !each.is_inside_buffer; });
        if (buffer == given.end() || prototype.parameters[buffer->holder].type->kind != Type::Kind::pointer) {
            throw Error("`buffers`", text("{} is not a parameter that is given a buffer", name),
                        "name it as in `proto`, and give it a list or a string in `args`");
        }
        const Parameter& parameter = prototype.parameters[buffer->holder];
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
        Input input = draw_input(prototype, domain, seeds.next() >> 32, count < test.runs / 4);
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
    const bool prints = std::ranges::any_of(questions, [](const Question& each) { return each.output != ""; });
    bool has_effect = prints || prototype.result->kind != Type::Kind::nothing;
    for (Question& question : questions) {
        const Observation answer = question.answer.value_or(Observation{});
        if (prototype.result->kind == Type::Kind::pointer &&
            result_text(prototype, question.input, answer).starts_with("0x")) {
            throw Error(prototype.name, "returns memory of its own, and abide cannot tell how much of it to compare",
                        "test it with a main of your own in `with`, which prints what it finds");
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
        if (const auto& reference = exam_->lab.reference;
            reference && !test.returns && test.buffers.empty() && !test.output) {
            if (earlier != nullptr && !is_compiled(kind_of(*reference))) {
                prepared.questions = earlier->questions;
            } else {
                ask_reference(*reference, test, signature, prepared.questions);
            }
        }
        return prepared;
    }

private:
    const Prototype& prototype_of(const LabTest& test) {
        if (!prototypes_.contains(test.prototype)) {
            std::string includes;
            for (const Path& header : exam_->lab.headers) {
                includes += text("#include \"{}\"\n", header);
            }
            const Prototype prototype =
                compile_declarations({{includes + test.prototype}}, paper_->target, exam_->build_options()).front();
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
        BuildOptions options = exam_->build_options();
        options.inputs = {source};
        options.inputs.insert(options.inputs.end(), test.with.begin(), test.with.end());
        options.target = is_compiled(kind_of(source)) ? paper_->target
                                                      : choose_target({&source, 1}, exam_->lab.targets.size() == 1
                                                                                        ? std::optional(paper_->target)
                                                                                        : std::nullopt);
        // Boundary inputs make signed numbers overflow, and assembly wraps.
        options.compile_flags = Words{"-O1", "-fwrapv", "-w"} + options.compile_flags;
        const auto key = std::pair(test.with, signature.prototype.name);
        if (!references_.contains(key)) {
            references_[key] =
                build_with_driver(options, folders_.emplace_back().path(), [&](const Definitions& definitions) {
                    definitions.require(signature.prototype.name);
                    return Words{};
                });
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
            question.output = streams.take_output();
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
};

} // namespace

void set_questions(const Exam& exam, Paper& paper, const Paper* earlier) {
    QuestionSetter setter(exam, paper);
    for (const LabTest& test : exam.lab.tests) {
        try {
            const PreparedTest* same = earlier != nullptr ? &earlier->tests[paper.tests.size()] : nullptr;
            paper.tests.push_back(test.calls_routine() ? setter.prepare(test, same) : PreparedTest{});
        } catch (const Error& error) {
            throw at_place(test.place, error);
        }
    }
}

} // namespace abide
