// Checks all the routines of a CodeView until their summaries settle, and works out which of them are public.
#pragma once

#include "abi_checks/static/check_routine.hpp"

namespace abide {

struct SurveyedRoutine {
    Routine* routine = nullptr;
    RoutineCheck check;
    // By what it is referred to.
    bool is_used_by_compiled_code = false;
    bool is_used_by_assembly = false;
    bool is_pointed_to_by_code = false; ///< By compiled code.
    bool is_pointed_to_by_data = false;
    bool is_called = false;
};

/// In order of address. It adds to `routines` those that only calls and pointers show, and sets all summaries.
std::vector<SurveyedRoutine> survey(Routines& routines, const SignatureOf& signature_of);

/// Whether it is held to the convention.
bool is_public(const SurveyedRoutine& surveyed, const Policy& policy);

} // namespace abide
