#include "abi_checks/state/use.hpp"

#include "support/format.hpp"

namespace abide {

std::string Use::value_name() const {
    if (kind == Kind::result) {
        return "the result";
    }
    const std::string name = signature->prototype.name_of_parameter(parameter);
    return text("{} {} {}", name, parameter < signature->prototype.named_count ? "of" : "in the call to",
                signature->prototype.name);
}

} // namespace abide
