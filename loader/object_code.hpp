#pragma once

#include "support/address.hpp"

namespace abide {

/// A piece of a linked image's code, with what the symbol table tells of the object file that it came from.
struct ObjectCode {
    enum class Source : std::uint8_t {
        c, ///< C or C++.
        assembly,
        /// Assembly, or else compiled code that was stripped and has no unwind table. The two look the same.
        probably_assembly,
    };

    AddressRange range;
    std::uint32_t object = 0; ///< The same for all pieces of one object file.
    Source source = Source::c;
};

} // namespace abide
