#pragma once

#include "abi_checks/static/frame_checks.hpp"
#include "abi_checks/static/undefined_flow.hpp"

namespace abide {

/// What is known of one routine, given the summaries of its callees.
struct RoutineCheck {
    Summary summary;
    References references;
    std::vector<Break> breaks;
    std::optional<Doubt> doubt;

    [[nodiscard]] bool is_proved() const { return breaks.empty() && !doubt; }
};

/// The steps are those of suspect.hpp. It changes nothing that it is given, so routines can be checked side by side.
RoutineCheck check_routine(const Routines& routines, const Routine& routine, const SignatureOf& signature_of);

} // namespace abide
