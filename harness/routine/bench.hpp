#pragma once

#include "harness/routine/definitions.hpp"
#include "harness/routine/description.hpp"
#include "harness/routine/routine_result.hpp"
#include "harness/run.hpp"
#include "support/temporary_folder.hpp"

namespace abide {

struct RoutineOptions {
    RunOptions run;
    Words only; ///< The routines to take, if not all that are declared and defined. With a spec, patterns.
    std::optional<Path> reference;
    std::string reference_symbol;
    RoutineDescription description; ///< For all the routines. It counts for more than a spec.
    std::optional<Spec> spec;
    Words symbols;                ///< Those that the values of a `call` point to.
    bool lists_reached = false;   ///< The results' coverage is to hold the instructions that were reached too.
    unsigned jobs = 0;            ///< 0 for one on each core.
    std::optional<Path> new_spec; ///< Write a first spec there, and test nothing.
    Watchers watchers;            ///< Of the routine, and not of its reference.
};

/// A routine to test, with all that is known of it.
struct RoutineUnderTest {
    Prototype prototype;
    RoutineDescription description;
    std::string reference; ///< Empty for none.
    std::optional<Prototype> setup;
    bool has_setup_in_reference = false;
    std::optional<Error> obstacle; ///< Why it cannot be tested. Then only the prototype's name may be known.
    bool is_skipped = false;       ///< The obstacle is the user's own choice.

    /// With SVE's types as they are for vectors of so many bytes.
    [[nodiscard]] RoutineUnderTest for_vector_size(unsigned bytes) const;
    [[nodiscard]] Domain domain() const {
        return parse_domain(prototype, description.arguments, description.secrets, description.places);
    }
};

/// The routines under test and their references, built and ready to be loaded.
class Bench {
public:
    /// Throws an Error if they cannot be built, a routine is missing, or a spec has a mistake.
    Bench(RoutineOptions options, const std::function<void(const std::string&)>& on_build_warnings);

    [[nodiscard]] const RoutineOptions& options() const { return options_; }
    [[nodiscard]] const Platform& platform() const { return platform_of(subject_.target); }
    [[nodiscard]] const CpuModel& cpu() const { return cpu_for(subject_.target, *options_.run.process.cpu); }
    [[nodiscard]] const std::vector<RoutineUnderTest>& routines() const { return routines_; }
    [[nodiscard]] bool has_reference() const { return reference_.has_value(); }
    void watch(ProcessEvents events, Watchers watchers) {
        options_.run.process.events = std::move(events);
        options_.watchers = std::move(watchers);
    }

    /// `own` replaces the prototype of that name, since a call may add variadic arguments.
    [[nodiscard]] std::unique_ptr<Session> load_subject(const Prototype* own = nullptr) const;
    /// The same with no tracer or debugger. Without `checks` nothing is checked either.
    [[nodiscard]] std::unique_ptr<Session> load_unwatched(bool checks) const;
    /// Null if there is none. It has an address space of its own.
    [[nodiscard]] std::unique_ptr<Session> load_reference() const;

private:
    class Maker;

    RoutineOptions options_;
    TemporaryFolder subject_folder_;
    TemporaryFolder reference_folder_;
    std::vector<RoutineUnderTest> routines_;
    BuiltProgram subject_;
    std::optional<BuiltProgram> reference_;
};

/// Sets the verdict and what goes with it. `expected` is null if nothing is compared.
void judge(RoutineResult& result, const Prototype& prototype, const Input& input, const Observation& seen,
           const Observation* expected, std::optional<double> tolerance);

/// While one exists, the guests read nothing and their output is dropped.
class Silence {
public:
    Silence();
    Silence(const Silence&) = delete;
    Silence& operator=(const Silence&) = delete;
    ~Silence();

private:
    std::array<Descriptor, 3> saved_;
};

} // namespace abide
