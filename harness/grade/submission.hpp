#pragma once

#include "harness/toolchain.hpp"
#include "support/error.hpp"

#include <variant>

namespace abide {

constexpr std::uint64_t largest_source = mebibyte;
constexpr std::uint64_t most_unpacked = 256 * mebibyte;

/// A file's cleaned text, or what the student has to be told instead.
using HandedIn = std::variant<std::string, Error>;

/// Finds each of the files in a folder, an archive or a single file. Nothing is unpacked to disk, and no link is
/// followed. Throws a ToolFailure if the submission cannot be read for a reason that is not the student's.
std::vector<HandedIn> read_submission(const Path& submission, const Words& wanted);

/// Base names without an archive's or a source's ending; or the whole paths of those that would be alike.
Words names_of_submissions(std::span<const Path> submissions);

bool is_archive_name(const Path& path);
/// What macOS, editors and version control leave behind.
bool is_litter(const Path& path);
/// A browser calls a second download `pow (1).s`, and a course system a second upload `pow-1.s`.
std::string without_copy_number(const Path& name);
/// Reports hold only UTF-8 that can be shown, and would make all other bytes alike. So those are spelt as in a URL.
std::string printable_name(const std::string& name);
std::string in_lower_case(std::string name);

} // namespace abide
