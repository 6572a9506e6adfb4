#pragma once

#include "harness/toolchain.hpp"

#include <toml++/toml.h>

namespace abide {

/// `kind` names such a file in an error: "lab file".
toml::table parse_toml(const Path& path, std::string_view kind);

/// A table of a TOML file. Its members throw an Error that names the line of a value which will not do.
class TomlTable {
public:
    /// Refuses any key that is not among the words of `keys`, unless there are none.
    TomlTable(const toml::table& table, Path file, std::string_view keys);

    [[nodiscard]] bool has(std::string_view key) const { return table_->contains(key); }
    /// Of the key, or else of the table.
    [[nodiscard]] std::string place(std::string_view key = {}) const;
    [[nodiscard]] std::string place(const toml::node& node) const;
    [[noreturn]] void refuse(std::string_view key, const std::string& cause, const std::string& advice) const;

    [[nodiscard]] bool flag(std::string_view key, bool by_default = false) const;
    [[nodiscard]] std::optional<std::string> string(std::string_view key) const;
    /// Not negative.
    [[nodiscard]] std::optional<double> number(std::string_view key) const;
    [[nodiscard]] std::optional<std::uint64_t> whole(std::string_view key, std::uint64_t least,
                                                     std::uint64_t most) const;
    /// The index of the name.
    [[nodiscard]] std::size_t choice(std::string_view key, std::span<const std::string_view> names) const;
    /// A list of strings, or one.
    [[nodiscard]] Words strings(std::string_view key) const;

    [[nodiscard]] const toml::table& table() const { return *table_; }

private:
    const toml::table* table_;
    Path file_;
};

} // namespace abide
