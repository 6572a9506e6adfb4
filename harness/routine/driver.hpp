#pragma once

// A routine runs inside an ordinary program, so that it can call the C library. The program's last constructor is the
// driver: a loop that traps to abide, and then calls whatever abide has put in x30.

#include "harness/build.hpp"

namespace abide {

constexpr const char* driver_symbol = "abide_driver";
/// The addresses of fflush and then of the routines.
constexpr const char* routine_table_symbol = "abide_routines";

/// The names that the inputs define, as C spells them.
class Definitions {
public:
    Definitions(std::span<const ObjectSummary> objects, Target target, std::string subject)
        : objects_(objects), target_(target), subject_(std::move(subject)) {}

    [[nodiscard]] bool has(const std::string& name) const;
    /// Throws an Error that suggests the near names.
    void require(const std::string& name) const;

private:
    std::span<const ObjectSummary> objects_;
    Target target_;
    std::string subject_;
};

Driver driver_for(const Words& routines, Target target);
/// For Linux routines that need no library. Its table has no fflush and no routine.
Driver bare_driver();

/// `choose` names the routines, which the inputs must define.
BuiltProgram build_with_driver(const BuildOptions& options, const Path& folder,
                               const std::function<Words(const Definitions&)>& choose);

} // namespace abide
