#pragma once

#include "loader/types.hpp"
#include "support/address.hpp"

#include <string>
#include <vector>

namespace abide {

/// Memory that a routine under test was given a pointer to.
struct GivenBuffer {
    std::string name;
    AddressRange bytes;
    AddressRange neighbourhood; ///< Nothing else lies here, so an access is meant for this buffer.
    bool is_read_only = false;
    const Type* element = nullptr;
};

struct GivenBuffers {
    std::vector<GivenBuffer> all;
    std::uint64_t read_block =
        1; ///< A load may go on to the ends of the aligned blocks of this size that hold the buffer.
};

} // namespace abide
