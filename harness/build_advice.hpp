#pragma once

// The toolchain's messages say what it refused. These say why, for the mistakes that people really make.

#include "loader/object_summary.hpp"

namespace abide {

std::string compile_advice(const Path& source, Target target, std::string_view errors);
std::string link_advice(std::span<const ObjectSummary> objects, Target target, std::string_view errors);

bool any_object_has(std::span<const ObjectSummary> objects, std::vector<std::string> ObjectSummary::* list,
                    std::string_view name);

} // namespace abide
