// Makes a Bench: builds the two programs, and finds each chosen routine's declaration and reference.
//
// One program holds the files under test. The other holds the references, followed by the files under test if the
// references need something from those, such as a table.

#include "harness/choose_target.hpp"
#include "harness/routine/bench.hpp"
#include "harness/routine/choose_routines.hpp"
#include "harness/routine/driver.hpp"
#include "harness/routine/linked_functions.hpp"
#include "harness/routine/setup.hpp"

#include <algorithm>
#include <set>

namespace abide {
namespace {

/// Its own name; or else foo_c, foo_ref or foo for foo_neon.
Words usual_reference_names(const std::string& routine) {
    const auto cut = routine.rfind('_');
    const std::string_view suffix = cut != std::string::npos ? std::string_view(routine).substr(cut) : "";
    const bool names_variant =
        std::ranges::count(std::array{"_neon", "_asm", "_arm64", "_aarch64", "_a64", "_asimd", "_armv8"}, suffix) != 0;
    const std::string stem = names_variant ? routine.substr(0, cut) : routine;
    return {routine, stem + "_c", stem + "_ref", stem};
}

bool passes_alike(const Type& one, const Type& other) {
    return one.size == other.size && (one.kind == Type::Kind::floating) == (other.kind == Type::Kind::floating);
}

bool passes_alike(const Prototype& one, const Prototype& other) {
    return passes_alike(*one.result, *other.result) &&
           std::ranges::equal(one.parameters, other.parameters, [](const Parameter& left, const Parameter& right) {
               return passes_alike(*left.type, *right.type);
           });
}

std::string names_of_files(const std::vector<Path>& files) {
    return join(Words(files.begin(), files.end()), ", ");
}

bool is_among(const Path& file, const std::vector<Path>& files) {
    return std::ranges::any_of(files, [&](const Path& each) {
        std::error_code absent;
        return std::filesystem::equivalent(each, file, absent);
    });
}

} // namespace

class Bench::Maker {
public:
    explicit Maker(Bench& bench)
        : bench_(&bench), options_(&bench.options_), build_(&bench.options_.run.build), routines_(&bench.routines_) {
        if (options_->reference) {
            reference_files_ = {*options_->reference};
        } else if (options_->spec) {
            reference_files_ = options_->spec->references;
        }
    }

    void make(const std::function<void(const std::string&)>& on_build_warnings) {
        read_declarations();
        Builder builder = builder_for(*build_, bench_->subject_folder_.path());
        subject_units_ = builder.compile_inputs();
        const Definitions subject(objects_of(subject_units_), target_, names_of_files(build_->inputs));
        std::vector<ChosenRoutine> chosen =
            options_->spec ? choose_by_spec(*options_->spec, *options_, subject_units_, subject, target_)
                           : choose_declared(*options_, subject);
        for (ChosenRoutine& routine : chosen) {
            add_routine(routine.name, std::move(routine.entry));
        }
        if (options_->spec) {
            builder.name_inputs({options_->spec->path});
        }
        Words names;
        std::ranges::transform(*routines_, std::back_inserter(names),
                               [](const RoutineUnderTest& each) { return each.prototype.name; });
        bench_->subject_ = link_with_driver(builder, subject_units_, names + other_names(), subject, nullptr);
        on_build_warnings(bench_->subject_.warnings);
        if (!reference_files_.empty()) {
            build_reference(subject);
        }
        complete_routines(subject);
        check_descriptions();
    }

private:
    /// What is known of a routine before the programs are linked.
    struct Choice {
        std::optional<SpecEntry> entry;
        bool is_declared = false;
    };

    void read_declarations() {
        for (const Path& input : build_->inputs) {
            open_for_reading(input);
        }
        const Declarations& given = options_->run.declarations;
        std::string declarations = join(given.prototypes, "\n");
        for (const Path& header : given.headers) {
            declarations += '\n' + read_text(header);
        }
        build_->target = target_ = choose_target(build_->inputs, build_->target, declarations);
        declared() = compile_declarations(given, target_, *build_);
    }

    std::vector<Prototype>& declared() { return options_->run.policy.prototypes; }

    void add_routine(const std::string& name, std::optional<SpecEntry> entry) {
        const auto found = std::ranges::find(declared(), name, &Prototype::name);
        RoutineUnderTest routine{found != declared().end() ? *found : Prototype{name}};
        if (options_->spec) {
            routine.description = options_->spec->usual;
        }
        if (entry) {
            routine.description.override_with(entry->description);
        }
        routine.description.override_with(options_->description);
        routines_->push_back(std::move(routine));
        choices_.push_back({std::move(entry), found != declared().end()});
    }

    /// The symbols that inputs point to.
    [[nodiscard]] Words pointed_to() const {
        Words names = options_->symbols;
        for (const RoutineUnderTest& routine : *routines_) {
            names = names + symbols_named_in(routine.description.arguments);
        }
        return names;
    }

    /// Those and the setup functions.
    [[nodiscard]] Words other_names() const {
        Words names = pointed_to();
        std::ranges::transform(*routines_, std::back_inserter(names),
                               [](const RoutineUnderTest& each) { return each.description.setup; });
        std::erase(names, "");
        return names;
    }

    /// The program holds those of the names that `own` or else `others` define.
    [[nodiscard]] BuiltProgram link_with_driver(Builder& builder, std::vector<Unit> units, const Words& names,
                                                const Definitions& own, const Definitions* others) const {
        std::set<std::string> globals;
        for (const std::string& name : names) {
            globals.insert((own.has_anywhere(name) || others == nullptr ? own : *others).global_beside(name));
        }
        globals.erase("");
        const Words table(globals.begin(), globals.end());
        units.push_back(builder.assemble_driver(driver_for(table, target_, !pointed_to().empty())));
        BuiltProgram program = builder.link_program(units);
        program.driver_table = table;
        return program;
    }

    [[nodiscard]] Words reference_candidates(std::size_t routine) const {
        const std::optional<SpecEntry>& entry = choices_[routine].entry;
        if (!options_->reference_symbol.empty()) {
            return {options_->reference_symbol};
        }
        if (entry && (entry->references || !entry->skip.empty())) {
            return entry->skip.empty() ? entry->references.value_or(Words{}) : Words{};
        }
        return usual_reference_names((*routines_)[routine].prototype.name);
    }

    /// Adds those of the files under test that define a symbol which an input points to, or which the units need.
    /// Returns whether there are any.
    bool add_needed_units(std::vector<Unit>& units) const {
        std::vector<const Unit*> waiting;
        for (std::size_t index = 0; index < subject_units_.size(); ++index) {
            if (!is_among(build_->inputs[index], reference_files_)) {
                waiting.push_back(&subject_units_[index]);
            }
        }
        const std::size_t count = units.size();
        while (!waiting.empty()) {
            const Definitions linked(objects_of(units), target_, "");
            const auto needed = std::ranges::find_if(waiting, [&](const Unit* unit) {
                const Definitions offered(unit->objects, target_, "");
                return linked.need_any_of(offered) || std::ranges::any_of(pointed_to(), [&](const auto& name) {
                           return !linked.has_anywhere(name) && offered.has_anywhere(name);
                       });
            });
            if (needed == waiting.end()) {
                break;
            }
            units.emplace_back(**needed).allows_duplicates = true;
            waiting.erase(needed);
        }
        return units.size() != count;
    }

    void build_reference(const Definitions& subject) {
        BuildOptions build = *build_;
        build.inputs = reference_files_;
        // Boundary inputs make signed numbers overflow, and assembly wraps.
        build.compile_flags = Words{"-O1", "-fwrapv", "-w"} + build.compile_flags;
        Builder builder = builder_for(build, bench_->reference_folder_.path());
        Words wanted = other_names();
        for (std::size_t index = 0; index < routines_->size(); ++index) {
            std::ranges::copy(reference_candidates(index), std::back_inserter(wanted));
        }
        std::vector<Unit> units = builder.compile_inputs(wanted);
        std::vector<ObjectSummary> shared;
        for (std::size_t index = 0; index < units.size(); ++index) {
            if (is_among(reference_files_[index], build_->inputs)) {
                shared.insert(shared.end(), units[index].objects.begin(), units[index].objects.end());
            }
        }
        const Definitions in_both(std::move(shared), target_, "");
        const Definitions& own = references_.emplace(objects_of(units), target_, names_of_files(reference_files_));
        Words names;
        for (std::size_t index = 0; index < routines_->size(); ++index) {
            choose_reference(index, own, in_both);
            names.push_back((*routines_)[index].reference);
        }
        const bool needs_subject = add_needed_units(units);
        bench_->reference_ =
            link_with_driver(builder, std::move(units), names + other_names(), own, needs_subject ? &subject : nullptr);
    }

    void choose_reference(std::size_t index, const Definitions& own, const Definitions& in_both) {
        RoutineUnderTest& routine = (*routines_)[index];
        const std::string& name = routine.prototype.name;
        const std::optional<SpecEntry>& entry = choices_[index].entry;
        const Words candidates = reference_candidates(index);
        const auto found = std::ranges::find_if(candidates, [&](const std::string& each) {
            return own.has_anywhere(each) && (each != name || !in_both.has(name));
        });
        if (found != candidates.end()) {
            routine.reference = *found;
            return;
        }
        if (candidates.empty()) {
            return;
        }
        const bool is_only_choice = candidates.size() == 1 || (routines_->size() == 1 && !options_->spec);
        if (is_only_choice && candidates.front() == name && in_both.has(name)) {
            throw Error(entry ? entry->place : "--reference " + names_of_files(reference_files_),
                        text("would compare {} with itself", name),
                        "name another file, or another of its functions with FILE:SYMBOL");
        }
        if (entry && entry->references) {
            throw Error(
                entry->place, text("the references have no function {}, for {}", join(candidates, " or "), name),
                "check `reference`; a static function that was inlined is missing from an object, so name its source");
        }
        if (is_only_choice) {
            own.require(candidates.front());
        }
        routine.obstacle = Error(names_of_files(reference_files_), "has no function for " + name,
                                 options_->spec ? "add one, name it with `reference`, or write reference = false"
                                                : "add one, or choose the other routines with --routine");
    }

    void complete_routines(const Definitions& subject) {
        const LinkedFunctions in_subject(bench_->subject_);
        const auto in_reference =
            bench_->reference_ ? std::optional(LinkedFunctions(*bench_->reference_)) : std::nullopt;
        std::vector<RoutineUnderTest> kept;
        std::vector<Choice> kept_choices;
        for (std::size_t index = 0; index < routines_->size(); ++index) {
            RoutineUnderTest& routine = (*routines_)[index];
            const std::optional<SpecEntry>& entry = choices_[index].entry;
            if (options_->spec && !choices_[index].is_declared && in_subject.is_data(routine.prototype.name)) {
                continue;
            }
            if (entry && !entry->skip.empty()) {
                routine.obstacle = Error(entry->place, entry->skip, "take out `skip` to test it");
                routine.is_skipped = true;
            } else {
                declare(routine, choices_[index], in_reference ? &*in_reference : nullptr);
                find_setup(routine, subject, in_subject, in_reference ? &*in_reference : nullptr);
            }
            kept.push_back(std::move(routine));
            kept_choices.push_back(choices_[index]);
        }
        *routines_ = std::move(kept);
        choices_ = std::move(kept_choices);
        if (routines_->empty()) {
            throw Error(names_of_files(build_->inputs), "no routine in assembly is defined there",
                        "check that each has `.globl`, or name the routines in [[routine]] tables");
        }
    }

    /// An entry's `proto` counts most, then the headers, and then the definition of the reference.
    void declare(RoutineUnderTest& routine, const Choice& choice, const LinkedFunctions* references) {
        const std::string name = routine.prototype.name;
        const bool has_reference = references != nullptr && !routine.reference.empty();
        const std::optional<Prototype> theirs =
            has_reference ? references->prototype_of(routine.reference) : std::nullopt;
        if (choice.entry && !choice.entry->prototype.empty()) {
            routine.prototype = compile_entrys_prototype(*choice.entry);
        } else if (!choice.is_declared && theirs) {
            routine.prototype = *theirs;
        } else if (!choice.is_declared) {
            routine.obstacle =
                Error(name, "is not declared", "add its header, or a [[routine]] table with `proto` or `skip`");
            return;
        }
        routine.prototype.name = name;
        if (has_reference && (references->is_data(routine.reference) || references->is_ambiguous(routine.reference))) {
            routine.obstacle = Error(names_of_files(reference_files_),
                                     text("{} is no function, or several files have a static one", routine.reference),
                                     "name another, or only the file that has the right one");
        } else if (theirs && !passes_alike(routine.prototype, *theirs)) {
            routine.obstacle = Error(names_of_files(reference_files_),
                                     text("its {} has other types than the declaration of {}", routine.reference, name),
                                     "make the two agree");
        } else if (theirs && options_->spec) {
            for (std::size_t index = 0; index < theirs->parameters.size(); ++index) {
                std::string& own = routine.prototype.parameters[index].name;
                own = own.empty() ? theirs->parameters[index].name : own;
            }
        }
        std::erase_if(declared(), [&](const Prototype& each) { return each.name == name; });
        declared().push_back(routine.prototype);
    }

    const Prototype& compile_entrys_prototype(const SpecEntry& entry) try {
        const auto [known, is_new] = entries_prototypes_.try_emplace(entry.prototype);
        if (is_new) {
            known->second = compile_prototype(entry.prototype, options_->run.declarations.headers, target_, *build_);
        }
        return known->second;
    } catch (const Error& error) {
        throw Error(entry.place, error.what(), error.advice(), error.tool_output());
    }

    void find_setup(RoutineUnderTest& routine, const Definitions& subject, const LinkedFunctions& in_subject,
                    const LinkedFunctions* in_reference) const {
        const std::string& name = routine.description.setup;
        if (name.empty() || routine.obstacle) {
            return;
        }
        routine.has_setup_in_reference = in_reference != nullptr && references_ && references_->has_anywhere(name);
        if (routine.has_setup_in_reference || subject.has_anywhere(name)) {
            routine.setup = (routine.has_setup_in_reference ? *in_reference : in_subject).prototype_of(name);
        }
        const auto place = routine.description.places.find(name);
        const std::string source = place != routine.description.places.end() ? place->second : "--setup " + name;
        if (!routine.setup) {
            throw Error(source, text("no C function {} is defined, with debug information", name),
                        "put it in a reference, or in a C file among the sources");
        }
        require_fitting_setup(routine.prototype, *routine.setup, source);
    }

    /// A mistake in a spec is refused before anything runs.
    void check_descriptions() {
        const auto require_known = [&](const RoutineDescription& description, const std::string* place) {
            std::vector<Prototype> prototypes =
                options_->spec || options_->only.empty() ? std::vector<Prototype>{} : declared();
            for (std::size_t index = 0; index < routines_->size(); ++index) {
                const std::optional<SpecEntry>& entry = choices_[index].entry;
                if ((*routines_)[index].prototype.result && (place == nullptr || (entry && entry->place == *place))) {
                    prototypes.push_back((*routines_)[index].prototype);
                }
            }
            if (!prototypes.empty()) {
                require_known_names(prototypes, description.arguments, description.secrets, description.places);
            }
        };
        require_known(options_->description, nullptr);
        if (!options_->spec) {
            return;
        }
        // With --routine, a word may be meant for one of the others.
        if (options_->only.empty()) {
            require_known(options_->spec->usual, nullptr);
            for (const SpecEntry& entry : options_->spec->entries) {
                require_known(entry.description, &entry.place);
            }
        }
        for (const RoutineUnderTest& routine : *routines_) {
            if (!routine.obstacle && routine.prototype.is_complete()) {
                static_cast<void>(routine.domain());
            }
        }
    }

    Bench* bench_;
    RoutineOptions* options_;
    BuildOptions* build_;
    std::vector<RoutineUnderTest>* routines_;
    std::vector<Choice> choices_; ///< For each routine.
    Target target_ = Target::linux_os;
    std::vector<Path> reference_files_;
    std::vector<Unit> subject_units_;
    std::optional<Definitions> references_;
    std::map<std::string, Prototype> entries_prototypes_;
};

Bench::Bench(RoutineOptions options, const std::function<void(const std::string&)>& on_build_warnings)
    : options_(std::move(options)) {
    Maker(*this).make(on_build_warnings);
}

} // namespace abide
