#include "harness/input_kind.hpp"

#include "loader/identify.hpp"

#include <algorithm>

namespace abide {

InputKind kind_of(const Path& path) {
    using enum InputKind;
    constexpr auto kinds = std::to_array<std::pair<std::string_view, InputKind>>({{".s", assembly},
                                                                                  {".S", preprocessed_assembly},
                                                                                  {".sx", preprocessed_assembly},
                                                                                  {".asm", m4_assembly},
                                                                                  {".ASM", m4_assembly},
                                                                                  {".c", c},
                                                                                  {".cpp", cxx},
                                                                                  {".cc", cxx},
                                                                                  {".cxx", cxx},
                                                                                  {".C", cxx},
                                                                                  {".o", object},
                                                                                  {".obj", object},
                                                                                  {".a", object},
                                                                                  {".so", shared_library},
                                                                                  {".dylib", shared_library}});
    const auto* found =
        std::ranges::find(kinds, path.extension().native(), [](const auto& kind) { return kind.first; });
    if (found != kinds.end()) {
        return found->second;
    }
    return path.filename().native().find(".so.") != std::string::npos ? shared_library : unknown;
}

bool is_build_input(const Path& path) {
    const InputKind kind = kind_of(path);
    return kind != InputKind::unknown && kind != InputKind::shared_library && !is_linked_image(path);
}

} // namespace abide
