#pragma once

#include "abi_checks/placement/signatures.hpp"

namespace abide {

/// Where bits decide something.
struct Use {
    enum class Kind : std::uint8_t {
        branch,
        target,
        address,
        lanes, ///< Which ones SVE loads or stores.
        system_call,
        argument,
        result,
        restored_register,
        output,
        division, ///< Only for a secret.
    };

    Kind kind = Kind::branch;
    Address instruction;
    std::string what; ///< The argument of a system call, or the element of a buffer.
    Register reg = Register::none;
    const Signature* signature = nullptr;
    std::size_t parameter = 0;
    const Piece* piece = nullptr;

    /// "the result", or "argument 2 of puts".
    [[nodiscard]] std::string value_name() const;
};

} // namespace abide
