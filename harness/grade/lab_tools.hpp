#pragma once

#include "harness/grade/lab.hpp"

namespace abide {

/// Writes a small lab with its reference and its solution. Throws an Error if that would replace a file.
void write_starter_lab(const Path& folder);

/// The zip that Gradescope takes: the lab's files, this very abide, and the two scripts.
std::string autograder_zip(const Lab& lab, bool is_confined);

} // namespace abide
