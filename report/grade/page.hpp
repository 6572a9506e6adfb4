#pragma once

#include "harness/grade/marks.hpp"

namespace abide {

/// One HTML file for the teacher, with no script and nothing to fetch.
std::string class_page(const Gradebook& book);

} // namespace abide
