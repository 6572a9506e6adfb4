#pragma once

#include "harness/run_result.hpp"

namespace abide {

constexpr int status_wrong_result = 1;
constexpr int status_abi_error = 86;
constexpr int status_limit_reached = 124;
constexpr int status_cannot_do_job = 125;

/// Ends abide by the signal, with no core file.
int die_of(int number);

/// If a signal ended the guest, dies of the same one.
int status_of(const RunResult& result);

} // namespace abide
