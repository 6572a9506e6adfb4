#pragma once

#include "support/file.hpp"

namespace abide {

enum class InputKind : std::uint8_t {
    assembly,
    preprocessed_assembly,
    m4_assembly,
    c,
    cxx,
    object,
    shared_library,
    unknown
};

/// By the file's name.
InputKind kind_of(const Path& path);

constexpr bool is_assembly(InputKind kind) {
    return kind <= InputKind::m4_assembly;
}
constexpr bool is_compiled(InputKind kind) {
    return kind == InputKind::c || kind == InputKind::cxx;
}

/// Whether the file's name says that it is a source, an object or an archive, and its contents do not say otherwise.
bool is_build_input(const Path& path);

} // namespace abide
