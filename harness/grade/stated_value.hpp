// A value that a lab states, with all that its pointers lead to, and its comparison with what lies in a guest.
#pragma once

#include "emulator/machine.hpp"
#include "harness/grade/lab.hpp"
#include "harness/routine/compare.hpp"

namespace abide {

struct StatedValue {
    std::string name; ///< Of the label, or "the result".
    TypeRef type;
    Input parsed; ///< The value is its one argument.
};

/// As `abide call` takes it. `type` is null for a variadic argument.
std::string spelling_of(const LabValue& value, const Type* type);

/// Throws an Error if the value does not fit the type.
StatedValue state_value(const std::string& name, const TypeRef& type, const LabValue& value);

/// The first number that differs, or the first pointer that is null or not valid where it should lead somewhere.
std::optional<Difference> compare_stated(const StatedValue& expected, std::span<const std::byte> found,
                                         const Machine& machine, std::optional<double> tolerance);

// These two are for labels in the program's data, and throw an Error for the student if one is missing or too small.
void set_labels(std::span<const StatedValue> values, Machine& machine);
std::optional<Difference> compare_labels(std::span<const StatedValue> values, const Machine& machine,
                                         std::optional<double> tolerance);

} // namespace abide
