// Routines that are known by name not to keep all of the calling convention.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace abide {

/// LLVM's outlined fragments and thunks, HWASan's checks, Swift, and Darwin's stack probe and thread variables.
inline bool has_convention_of_its_own(std::string_view name) {
    constexpr std::array prefixes{"OUTLINED_FUNCTION_", "__llvm_slsblr_thunk_", "__hwasan_check_", "$s",
                                  "___chkstk_darwin",   "__chkstk_darwin",      "_tlv_bootstrap"};
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

/// Whether it is a function of <fenv.h> or its like, whose job is to change FPCR.
inline bool is_fpcr_setter(std::string_view name) {
    constexpr std::array setters{"fesetround",     "fesetenv",        "fesetmode",  "feholdexcept", "feupdateenv",
                                 "feenableexcept", "fedisableexcept", "setcontext", "set_fast_math"};
    return std::ranges::find(setters, name.substr(std::min(name.find_first_not_of('_'), name.size()))) != setters.end();
}

} // namespace abide
