#pragma once

#include "harness/toolchain.hpp"
#include "support/error.hpp"

#include <variant>

namespace abide {

/// A file's cleaned text, or what the student has to be told instead.
using HandedIn = std::variant<std::string, Error>;

/// Finds each of the files in a folder, an archive or a single file. Nothing is unpacked to disk, and no link is
/// followed. Throws a ToolFailure if the submission cannot be read for a reason that is not the student's.
std::vector<HandedIn> read_submission(const Path& submission, const Words& wanted);

/// Base names without an archive's or a source's ending; or the whole paths of those that would be alike.
Words names_of_submissions(std::span<const Path> submissions);

bool is_archive_name(const Path& path);

} // namespace abide
