// The memory that `call`, `verify` and `grade` give a routine, and which of its bytes the routine may touch.
//
// A buffer is made of rows; a plain array has one. The routine may load from the margins around the rows, and may not
// store there. The gaps between rows are out of bounds.
//
//          left     width     right
//        +------+-----------+------+ . . gap . .    above
//        |      | origin -> |      | . . gap . .  \ height
//        |      |           |      | . . gap . .  /
//        +------+-----------+------+                below
//        <------------- stride -------------->
#pragma once

#include "emulator/a64/dependencies/transfer.hpp"
#include "loader/types.hpp"
#include "support/address.hpp"

#include <string>
#include <vector>

namespace abide {

/// `height`, `above` and `below` count rows, and the rest bytes.
struct Rows {
    std::uint64_t width = 0;
    std::uint64_t height = 1;
    std::int64_t stride = 0;
    std::uint64_t left = 0;
    std::uint64_t right = 0;
    std::uint64_t above = 0;
    std::uint64_t below = 0;
    std::int64_t pointer = 0; ///< Where the routine's pointer leads, from the origin.

    // These three include the margins.
    [[nodiscard]] std::uint64_t full_width() const { return left + width + right; }
    [[nodiscard]] std::uint64_t full_height() const { return above + height + below; }
    [[nodiscard]] Address start_of_row(Address origin, std::uint64_t row) const {
        return (origin - left).moved(static_cast<std::int64_t>(row - above) * stride);
    }
    /// From the lowest byte to the highest, gaps and margins included.
    [[nodiscard]] AddressRange extent(Address origin) const;
    /// "[5]" for a plain array, and otherwise "[row][column]". `offset` counts the bytes of the rows without the gaps.
    [[nodiscard]] std::string subscript(std::uint64_t offset, std::uint64_t element_size) const;

    friend bool operator==(const Rows&, const Rows&) = default;
};

/// Memory that a routine under test was given a pointer to.
struct GivenBuffer {
    std::string name;
    AddressRange bytes;         ///< The extent of its rows.
    AddressRange neighbourhood; ///< Only the buffers that overlap this one lie here too.
    bool is_read_only = false;
    const Type* element = nullptr; ///< Null if it may be left with any contents.
    Address origin;
    Rows rows;

    [[nodiscard]] Address pointer() const { return origin.moved(rows.pointer); }
    /// The bytes of the row nearest to `byte` that such an access may touch; or of all rows, if they have no gaps.
    /// A load may go on to the ends of the aligned blocks of `read_block` bytes that hold them.
    [[nodiscard]] AddressRange allowed_near(Address byte, bool writes, std::uint64_t read_block) const;
    /// The row nearest to the byte, counted from the origin's.
    [[nodiscard]] std::int64_t row_near(Address byte) const;
};

/// Bits that must not decide a branch, an address or a division.
struct GivenSecret {
    std::string name;
    Register reg = Register::none; ///< None if they lie in memory.
    Bits bits = 0;
    AddressRange bytes;
    bool is_read_only = false;
};

struct GivenBuffers {
    std::vector<GivenBuffer> all;
    std::uint64_t read_block = 1; ///< See `allowed_near`.
    std::vector<GivenSecret> secrets;

    /// Bytes around this one that such an access may touch. Empty if it may not touch this one.
    [[nodiscard]] AddressRange allowed_at(Address byte, bool writes) const;
};

} // namespace abide
