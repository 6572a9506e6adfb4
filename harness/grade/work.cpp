#include "harness/grade/work.hpp"

#include "harness/build_advice.hpp"
#include "harness/choose_target.hpp"
#include "harness/grade/surroundings.hpp"
#include "harness/routine/definitions.hpp"
#include "harness/routine/driver.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr std::string_view symbol_letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

bool defines_label(std::string_view source, const std::string& name) {
    for (auto at = source.find(name); at != std::string_view::npos; at = source.find(name, at + 1)) {
        if ((at == 0 || symbol_letters.find(source[at - 1]) == std::string_view::npos) &&
            trimmed(source.substr(at + name.size(), 8)).starts_with(':')) {
            return true;
        }
    }
    return false;
}

Words undefined_in(std::span<const ObjectSummary> objects) {
    std::set<std::string> names;
    for (const ObjectSummary& object : objects) {
        std::ranges::copy_if(object.undefined_symbols, std::inserter(names, names.end()), [&](const std::string& name) {
            return !any_object_has(objects, &ObjectSummary::global_symbols, name);
        });
    }
    return {names.begin(), names.end()};
}

const Paper& paper_for(const Exam& exam, const std::vector<Path>& sources) {
    if (exam.papers.size() == 1 || choose_target(sources, std::nullopt) == Target::macos) {
        return exam.papers.back();
    }
    std::string all;
    for (const Path& source : sources) {
        all += read_text(source);
    }
    Words wanted;
    std::ranges::transform(exam.papers.front().prototypes, std::back_inserter(wanted), &Prototype::name);
    for (const auto& [file, unit] : exam.papers.front().harness) {
        wanted = wanted + undefined_in(unit.objects);
    }
    const auto has_routines = [&](const char* prefix) {
        return std::ranges::any_of(wanted, [&](const std::string& name) { return defines_label(all, prefix + name); });
    };
    return has_routines("_") && !has_routines("") ? exam.papers.back() : exam.papers.front();
}

/// Those that the linker has found nowhere.
Words missing_symbols(std::span<const Unit> units, const std::string& errors) {
    Words names = undefined_in(objects_of(units));
    std::erase_if(names, [&](const std::string& name) {
        const std::array phrases{text("undefined reference to `{}'", name), text("undefined symbol: {}\n", name),
                                 text("undefined symbol: {}\n", name.substr(1))};
        return name.find_first_not_of(symbol_letters) != std::string::npos ||
               std::ranges::none_of(
                   phrases, [&](const std::string& phrase) { return errors.find(phrase) != std::string::npos; });
    });
    return names;
}

/// Whether the program starts in the teacher's code, so that a main or a _start that a student has left in is of no
/// account. No other name may hide one of the student's, be it the teacher's or that of another of the student's files.
bool takes_over(std::span<const ObjectSummary> teachers, std::span<const ObjectSummary> students, bool calls_routine) {
    for (std::size_t index = 0; index < students.size(); ++index) {
        for (const std::string& name : students[index].global_symbols) {
            const bool is_repeated = any_object_has(students.first(index), &ObjectSummary::global_symbols, name) &&
                                     std::ranges::count(students[index].weak_symbols, name) == 0;
            if (name != "main" && name != "_start" &&
                (is_repeated || any_object_has(teachers, &ObjectSummary::global_symbols, name))) {
                return false;
            }
        }
    }
    return calls_routine || (any_object_has(teachers, &ObjectSummary::global_symbols, "main") &&
                             !any_object_has(teachers, &ObjectSummary::global_symbols, "_start") &&
                             !any_object_has(students, &ObjectSummary::undefined_symbols, "main"));
}

} // namespace

Work::Work(const Exam& exam, const std::vector<HandedIn>& files) : exam_(&exam) {
    for (const Path& file : exam.lab.provided) {
        OutputFile(file.filename()).write(MappedFile(file).characters());
    }
    std::vector<Path> sources;
    for (std::size_t index = 0; index < files.size(); ++index) {
        const std::string& name = exam.lab.files[index];
        if (const auto* contents = std::get_if<std::string>(&files[index])) {
            OutputFile(name).write(*contents);
            sources.insert(sources.end(), kind_of(name) != InputKind::unknown ? 1 : 0, name);
        } else {
            problems_.emplace(name, std::get<Error>(files[index]));
        }
    }
    const Paper& likely = paper_for(exam, sources);
    Work other = *this;
    build(likely, sources);
    // Spellings alone do not always tell.
    if (exam.papers.size() > 1 && count_problems() != 0) {
        other.build(exam.papers[&likely == exam.papers.data() ? 1 : 0], sources);
        if (other.count_problems() < count_problems()) {
            *this = std::move(other);
        }
    }
}

std::vector<Unit> Work::units_for(const LabTest& test) const {
    std::vector<Unit> units;
    for (const std::string& name : test.files) {
        if (const auto found = units_.find(name); found != units_.end()) {
            units.push_back(found->second);
        }
    }
    return units;
}

std::vector<Error> Work::problems_for(const LabTest& test) const {
    std::vector<Error> problems;
    for (const std::string& name : test.files) {
        // An archive that cannot be read is the same problem for each file.
        if (const auto found = problems_.find(name);
            found != problems_.end() &&
            (problems.empty() || std::string_view(problems.back().what()) != found->second.what())) {
            problems.push_back(found->second);
        }
    }
    return problems;
}

std::size_t Work::count_problems() const {
    std::size_t count = 0;
    for (std::size_t index = 0; index < paper_->tests.size(); ++index) {
        const auto& signature = paper_->tests[index].signature;
        count += !program_for(exam_->lab.tests[index]).problems.empty() ||
                         (signature && !why_undefined(exam_->lab.tests[index], signature->prototype.name).empty())
                     ? 1U
                     : 0U;
    }
    return count;
}

void Work::build(const Paper& paper, const std::vector<Path>& sources) {
    const Exam& exam = *exam_;
    paper_ = &paper;
    const Path folder = text(".{}", name_of(paper.target));
    std::filesystem::create_directory(folder);
    Builder builder(exam.build_options(), folder, paper.target, paper.toolchain);
    builder.confine_to(exam.sandbox_for(current_folder(), false));
    for (const Path& source : sources) {
        try {
            warnings_ += units_.emplace(source, builder.compile(source)).first->second.warnings;
        } catch (const ToolFailure&) {
            throw;
        } catch (const Error& error) {
            require_free_space();
            problems_.emplace(source, error);
        }
    }
    builder.confine_to(exam.sandbox_for(current_folder(), true));
    for (const LabTest& test : exam.lab.tests) {
        if (const Key key = key_of(test); !programs_.contains(key)) {
            builder.name_inputs({test.files.begin(), test.files.end()});
            programs_[key] = link(test, builder);
        }
    }
}

Work::Program Work::link(const LabTest& test, Builder& builder) const {
    Program program{.problems = problems_for(test)};
    const bool is_whole = program.problems.empty();
    const std::vector<Unit> own = units_for(test);
    if (own.empty()) {
        return program;
    }
    std::vector<Unit> units;
    std::ranges::transform(test.with, std::back_inserter(units),
                           [&](const Path& file) { return paper_->harness.at(file); });
    const bool allows_duplicates = takes_over(objects_of(units), objects_of(own), test.calls_routine());
    units.insert(units.end(), own.begin(), own.end());
    units.back().allows_duplicates = allows_duplicates;
    if (test.calls_routine()) {
        // Most of the time would otherwise go into linking and starting the C library.
        const bool is_all_assembly = test.with.empty() && std::ranges::none_of(test.files, [](const std::string& name) {
                                         return is_compiled(kind_of(name));
                                     });
        const auto& bare = paper_->bare_driver;
        units.push_back(bare && is_all_assembly && undefined_in(objects_of(units)).empty() ? *bare : paper_->driver);
    }
    const Path executable = text(".{}/program{}", name_of(paper_->target), programs_.size());
    for (int round = 0; round < 2 && !program.built; ++round) {
        try {
            program.built = builder.link(units, executable);
        } catch (const ToolFailure&) {
            throw;
        } catch (const Error& error) {
            require_free_space();
            // What an unbuilt file was to define is missing for a reason that has been given.
            program.problems.insert(program.problems.end(), is_whole || round != 0 ? 1 : 0, error);
            program.missing = missing_symbols(units, error.tool_output());
            if (program.missing.empty()) {
                break;
            }
            std::string traps = ".text\n.p2align 4\n";
            for (const std::string& name : program.missing) {
                traps += text(".globl {0}\n{0}: brk #0\n.p2align 4\n", name);
            }
            units.push_back(builder.assemble_own(traps));
        }
    }
    return program;
}

std::vector<Error> Work::why_undefined(const LabTest& test, const std::string& routine) const {
    try {
        const std::vector<ObjectSummary> objects = objects_of(units_for(test));
        Definitions(objects, paper_->target, join(test.files, ", ")).require(routine);
        return {};
    } catch (const Error& error) {
        const std::vector<Error> problems = problems_for(test);
        return problems.empty() ? std::vector{error} : problems;
    }
}

} // namespace abide
