#pragma once

#include "harness/routine/routine_result.hpp"
#include "harness/run.hpp"
#include "support/temporary_folder.hpp"

namespace abide {

struct RoutineOptions {
    RunOptions run;
    Words only; ///< The routines to take, if not all that are declared and defined.
    std::optional<Path> reference;
    std::string reference_symbol;
    Words specifications;
    std::optional<double> tolerance;
    std::uint64_t read_block = 1;
    Watchers watchers; ///< Of the routine, and not of its reference.
};

/// The routines under test and their references, built and ready to be loaded.
class Bench {
public:
    /// Throws an Error if they cannot be built, or a routine is missing.
    Bench(RoutineOptions options, const std::function<void(const std::string&)>& on_build_warnings);

    [[nodiscard]] const RoutineOptions& options() const { return options_; }
    [[nodiscard]] const Platform& platform() const { return platform_of(subject_.target); }
    [[nodiscard]] const std::vector<Prototype>& routines() const { return routines_; }
    void watch(ProcessEvents events, Watchers watchers) {
        options_.run.process.events = std::move(events);
        options_.watchers = std::move(watchers);
    }
    /// Empty if there is no reference. Throws an Error if the reference lacks it, or declares it differently.
    [[nodiscard]] std::string reference_of(std::size_t routine) const;

    /// `prototype` replaces the routine's own, since a call may add variadic arguments.
    [[nodiscard]] std::unique_ptr<Session> load_subject(const Prototype& prototype) const;
    /// Null if there is none. It has an address space of its own.
    [[nodiscard]] std::unique_ptr<Session> load_reference() const;

private:
    void build_reference(const Path& source);

    RoutineOptions options_;
    TemporaryFolder subject_folder_;
    TemporaryFolder reference_folder_;
    std::vector<Prototype> routines_;
    BuiltProgram subject_;
    std::optional<BuiltProgram> reference_;
    Words reference_names_;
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
