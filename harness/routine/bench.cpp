#include "harness/routine/bench.hpp"

#include "harness/choose_target.hpp"
#include "harness/routine/domain.hpp"
#include "harness/routine/driver.hpp"
#include "harness/routine/value_text.hpp"

#include <algorithm>
#include <fcntl.h>
#include <unistd.h>

namespace abide {
namespace {

/// Of several declarations some may describe what the routines call, but each name given outright must be there.
std::vector<Prototype> choose_routines(const std::vector<Prototype>& declared, const Words& only,
                                       const Definitions& definitions) {
    std::vector<Prototype> chosen;
    for (const std::string& name : only) {
        const auto found = std::ranges::find(declared, name, &Prototype::name);
        if (found == declared.end()) {
            throw Error("--routine " + name, "is not declared", "give its declaration with --proto or --header");
        }
        chosen.push_back(*found);
    }
    if (only.empty()) {
        std::ranges::copy_if(declared, std::back_inserter(chosen),
                             [&](const Prototype& each) { return !each.is_from_header || definitions.has(each.name); });
    }
    for (const Prototype& routine : chosen) {
        definitions.require(routine.name);
    }
    if (chosen.empty() && declared.size() == 1) {
        definitions.require(declared.front().name);
    }
    if (chosen.empty()) {
        throw Error("--header", "declares no routine that the files define",
                    "check the names, and that each has `.globl`; for Apple's underscores pass --target macos");
    }
    return chosen;
}

/// Its own name; or else foo_c, foo_ref or foo for foo_neon.
std::string name_in_reference(const std::string& routine, const Definitions& definitions, bool is_same_file) {
    const auto cut = routine.rfind('_');
    const std::string_view suffix = cut != std::string::npos ? std::string_view(routine).substr(cut) : "";
    const bool names_variant =
        std::ranges::count(std::array{"_neon", "_asm", "_arm64", "_aarch64", "_a64", "_asimd", "_armv8"}, suffix) != 0;
    const std::string stem = names_variant ? routine.substr(0, cut) : routine;
    const Words candidates{routine, stem + "_c", stem + "_ref", stem};
    const auto found = std::ranges::find_if(candidates, [&](const std::string& name) {
        return definitions.has(name) && !(is_same_file && name == routine);
    });
    return found != candidates.end() ? *found : "";
}

bool passes_alike(const Type& one, const Type& other) {
    return one.size == other.size && (one.kind == Type::Kind::floating) == (other.kind == Type::Kind::floating);
}

} // namespace

Bench::Bench(RoutineOptions options, const std::function<void(const std::string&)>& on_build_warnings)
    : options_(std::move(options)) {
    BuildOptions& build = options_.run.build;
    for (const Path& input : build.inputs) {
        open_for_reading(input);
    }
    std::string declarations = join(options_.run.declarations.prototypes, "\n");
    for (const Path& header : options_.run.declarations.headers) {
        declarations += '\n' + read_text(header);
    }
    const Target target = choose_target(build.inputs, build.target, declarations);
    build.target = target;
    options_.run.policy.prototypes = compile_declarations(options_.run.declarations, target, build);
    subject_ = build_with_driver(build, subject_folder_.path(), [&](const Definitions& definitions) {
        routines_ = choose_routines(options_.run.policy.prototypes, options_.only, definitions);
        Words names;
        std::ranges::transform(routines_, std::back_inserter(names), &Prototype::name);
        return names;
    });
    on_build_warnings(subject_.warnings);
    require_known_names(options_.only.empty() ? routines_ : options_.run.policy.prototypes, options_.specifications);
    if (options_.reference) {
        build_reference(*options_.reference);
    }
}

void Bench::build_reference(const Path& source) {
    BuildOptions build = options_.run.build;
    const bool is_same_file = std::ranges::any_of(build.inputs, [&](const Path& input) {
        std::error_code absent;
        return std::filesystem::equivalent(input, source, absent);
    });
    build.inputs = {source};
    // Boundary inputs make signed numbers overflow, and assembly wraps.
    build.compile_flags = Words{"-O1", "-fwrapv", "-w"} + build.compile_flags;
    reference_ = build_with_driver(build, reference_folder_.path(), [&](const Definitions& definitions) {
        Words table;
        for (const Prototype& routine : routines_) {
            const std::string name = options_.reference_symbol.empty()
                                         ? name_in_reference(routine.name, definitions, is_same_file)
                                         : options_.reference_symbol;
            if (is_same_file && definitions.has(routine.name) &&
                (name.empty() ? routines_.size() == 1 : name == routine.name)) {
                throw Error("--reference " + source.native(), text("would compare {} with itself", routine.name),
                            "name another file, or another of its functions with FILE:SYMBOL");
            }
            if (routines_.size() == 1 || !name.empty()) {
                definitions.require(name.empty() ? routine.name : name);
            }
            reference_names_.push_back(name);
            table.push_back(name.empty() ? "abort" : name);
        }
        return table;
    });
}

std::string Bench::reference_of(std::size_t routine) const {
    if (!reference_ || !options_.reference) {
        return {};
    }
    const Prototype& own = routines_[routine];
    const std::string& name = reference_names_[routine];
    if (name.empty()) {
        throw Error(*options_.reference, "has no function for " + own.name,
                    "add one, or choose the other routines with --routine");
    }
    const auto other = load_image(reference_->executable)->debug_info().prototype_named(name, {});
    if (other &&
        (!passes_alike(*own.result, *other->result) ||
         !std::ranges::equal(own.parameters, other->parameters, [](const Parameter& one, const Parameter& two) {
             return passes_alike(*one.type, *two.type);
         }))) {
        throw Error(*options_.reference, text("its {} has other types than the declaration of {}", name, own.name),
                    "make the two agree");
    }
    return name;
}

std::unique_ptr<Session> Bench::load_subject(const Prototype& prototype) const {
    Policy policy = options_.run.policy;
    policy.prototypes.insert(policy.prototypes.begin(), prototype);
    return std::make_unique<Session>(subject_, options_.run.process,
                                     policy.enabled ? std::optional(policy) : std::nullopt, options_.read_block,
                                     options_.watchers);
}

std::unique_ptr<Session> Bench::load_reference() const {
    ProcessOptions process = options_.run.process;
    process.events = {};
    return reference_ ? std::make_unique<Session>(*reference_, process, std::nullopt) : nullptr;
}

void judge(RoutineResult& result, const Prototype& prototype, const Input& input, const Observation& seen,
           const Observation* expected, std::optional<double> tolerance) {
    result.input = input_text(prototype, input);
    result.input_seed = input.seed;
    if (seen.trouble) {
        result.run = *seen.trouble;
    }
    result.has_uncompared_memory = expected != nullptr && has_uncompared_memory(*expected);
    if (seen.returned) {
        result.result = result_text(prototype, input, seen);
        result.changed_buffers = changed_buffers(input, seen);
        result.difference =
            expected != nullptr ? compare_calls(prototype, input, seen, *expected, tolerance) : std::nullopt;
    }
    if (result.run.count(Severity::error) != 0) {
        result.verdict = Verdict::finding;
    } else if (!seen.returned || result.difference) {
        result.verdict = seen.returned ? Verdict::wrong_result : Verdict::did_not_return;
    }
}

Silence::Silence() {
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (std::size_t index = 0; index < saved_.size(); ++index) {
        saved_.at(index) = Descriptor(fcntl(static_cast<int>(index), F_DUPFD_CLOEXEC, saved_.size()));
        dup2(nothing.number(), static_cast<int>(index));
    }
}

Silence::~Silence() {
    for (std::size_t index = 0; index < saved_.size(); ++index) {
        dup2(saved_.at(index).number(), static_cast<int>(index));
    }
}

} // namespace abide
