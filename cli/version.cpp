#include "cli/version.hpp"

namespace abide {

std::string_view version() {
    return ABIDE_VERSION;
}

} // namespace abide
