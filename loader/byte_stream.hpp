#pragma once

#include "loader/byte_reader.hpp"

namespace abide {

/// Reads a compressed table in order. `file` and `part` name it in an Error, and have to outlive the stream.
class ByteStream {
public:
    ByteStream(std::span<const std::byte> bytes, const std::string& file, std::string_view part)
        : file_(&file), bytes_(bytes), part_(part) {}

    [[nodiscard]] bool at_end() const { return position_ >= bytes_.size(); }
    [[nodiscard]] std::uint64_t position() const { return position_; }
    ByteStream& seek(std::uint64_t position) {
        position_ = position;
        return *this;
    }

    std::span<const std::byte> next_bytes(std::uint64_t size) {
        if (position_ > bytes_.size() || size > bytes_.size() - position_) {
            fail("ends too early");
        }
        return bytes_.subspan(std::exchange(position_, position_ + size), size);
    }
    template <typename T>
    T next() {
        T value;
        std::memcpy(&value, next_bytes(sizeof(T)).data(), sizeof(T));
        return value;
    }
    std::string_view next_string() {
        const std::string_view string = string_at(bytes_, position_);
        position_ += string.size() + 1;
        return string;
    }
    /// LEB128: seven bits to a byte, the low ones first.
    std::uint64_t next_number(bool is_signed = false) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = next<std::uint8_t>();
            value |= std::uint64_t{byte & 0x7fU} << shift;
            if (byte < 0x80) {
                return is_signed && byte >= 0x40 && shift + 7 < 64 ? value | ~std::uint64_t{0} << (shift + 7) : value;
            }
        }
        fail("holds a number of more than 64 bits");
    }

    [[noreturn]] void fail(std::string_view what) const { ByteReader({}, *file_).fail(text("{} {}", part_, what)); }

private:
    const std::string* file_;
    std::span<const std::byte> bytes_;
    std::string_view part_;
    std::uint64_t position_ = 0;
};

} // namespace abide
