#pragma once

#include "abi_checks/platform.hpp"
#include "loader/types.hpp"
#include "support/c_format.hpp"

namespace abide {

struct LibraryFunction {
    Prototype prototype;
    std::optional<FormatFamily> format; ///< Its last named parameter is such a format.
};

/// The common functions of the C library, which are the same on both platforms.
std::optional<LibraryFunction> library_function(std::string_view symbol);

/// The prototype of one call, with a parameter for each conversion of the format, named after that.
Prototype with_format_arguments(Prototype prototype, std::string_view format, FormatFamily family,
                                const Platform& platform);

} // namespace abide
