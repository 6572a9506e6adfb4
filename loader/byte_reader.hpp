#pragma once

#include "support/error.hpp"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace abide {

enum class FileOffset : std::uint64_t {};

/// The one way to read a binary file. Reading past the end throws an Error that names the file and the part.
class ByteReader {
public:
    ByteReader(std::span<const std::byte> bytes, std::string file) : bytes_(bytes), file_(std::move(file)) {}

    [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
    [[nodiscard]] const std::string& file() const { return file_; }

    [[nodiscard]] std::span<const std::byte> slice(FileOffset offset, std::uint64_t size, std::string_view part) const {
        const auto start = static_cast<std::uint64_t>(offset);
        if (start > bytes_.size() || size > bytes_.size() - start) {
            throw Error(file_,
                        text("truncated: it has {}, and {} lies past the end", counted(bytes_.size(), "byte"), part),
                        "build or copy it again");
        }
        return bytes_.subspan(start, size);
    }

    template <typename T>
    [[nodiscard]] T read(FileOffset offset, std::string_view part) const {
        T value;
        std::memcpy(&value, slice(offset, sizeof(T), part).data(), sizeof(T));
        return value;
    }

    template <typename T>
    [[nodiscard]] std::vector<T> read_table(FileOffset offset, std::uint64_t size, std::string_view part) const {
        const auto source = slice(offset, size, part);
        std::vector<T> table(size / sizeof(T));
        if (!table.empty()) {
            std::memcpy(table.data(), source.data(), table.size() * sizeof(T));
        }
        return table;
    }

    [[noreturn]] void fail(const std::string& cause) const {
        throw Error(file_, "malformed: " + cause, "build or copy it again");
    }

private:
    std::span<const std::byte> bytes_;
    std::string file_;
};

inline std::string_view as_characters(std::span<const std::byte> bytes) {
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// The NUL-terminated string at `index` of a string table; empty if the index is outside it.
inline std::string_view string_at(std::span<const std::byte> table, std::uint64_t index) {
    const std::string_view rest = index < table.size() ? as_characters(table.subspan(index)) : "";
    return rest.substr(0, rest.find('\0'));
}

} // namespace abide
