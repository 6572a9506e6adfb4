// What the user says of the routines to test, on the command line or in a spec file.
#pragma once

#include "harness/routine/domain.hpp"

namespace abide {

/// How one routine is to be tested.
struct RoutineDescription {
    Words arguments; ///< NAME=SPEC
    Words secrets;
    std::string setup; ///< A C function that prepares or filters each input.
    std::optional<double> tolerance;
    std::optional<std::uint64_t> read_block;
    std::optional<std::uint64_t> runs;
    WordPlaces places; ///< Of the arguments, the secrets and the setup function.

    /// Whatever `other` says counts for more.
    void override_with(const RoutineDescription& other);
};

/// A [[routine]] table. Its texts may hold the {PARTS} of a name that its pattern has captured.
struct SpecEntry {
    std::string place;
    Words patterns;
    std::optional<Words> references; ///< The first that exists counts. If absent, the routine's name decides.
    std::string prototype;
    std::string skip; ///< Why the routines are not to be tested.
    RoutineDescription description;
};

/// What a spec file says beyond the options that the command line has too.
struct Spec {
    Path path;
    std::vector<Path> references;
    RoutineDescription usual;
    std::vector<SpecEntry> entries;
};

/// In a pattern `*` stands for any text, and `{part}` for letters and digits. Returns the entry with those put into its
/// texts, if one of its patterns matches the name.
std::optional<SpecEntry> entry_for(const SpecEntry& entry, std::string_view name);

/// The names that follow an `&` in the words.
Words symbols_named_in(const Words& words);

} // namespace abide
