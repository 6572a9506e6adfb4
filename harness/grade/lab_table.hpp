#pragma once

#include "harness/grade/lab.hpp"

#include <toml++/toml.h>

namespace abide {

/// A table of a lab file. Its members throw an Error that names the line of a value which will not do.
class LabTable {
public:
    /// Refuses any key that is not among the words of `keys`.
    LabTable(const toml::table& table, Lab& lab, std::string_view keys);

    [[nodiscard]] bool has(std::string_view key) const { return table_->contains(key); }
    /// Of the key, or else of the table.
    [[nodiscard]] std::string place(std::string_view key = {}) const;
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
    /// Files that exist, named from the lab's folder.
    [[nodiscard]] std::vector<Path> files(std::string_view key) const;
    /// A string, or `{ file = "path" }`. A text file loses its byte-order mark and carriage returns, unless `exact`.
    [[nodiscard]] std::optional<std::string> contents(std::string_view key) const;
    /// A string, or a table that says how to compare. What it leaves out is as in `usual`.
    [[nodiscard]] std::optional<ExpectedText> expected_text(std::string_view key, ExpectedText usual) const;
    [[nodiscard]] std::optional<Moment> moment(std::string_view key) const;
    /// Refuses any key of it that is not among the words of `keys`.
    [[nodiscard]] std::optional<LabTable> inner(std::string_view key, std::string_view keys) const;
    [[nodiscard]] std::optional<LabValue> value(std::string_view key) const;
    /// Calls `visit` for each key of the inner table.
    void for_each(std::string_view key, const std::function<void(const LabTable&, const std::string&)>& visit) const;

private:
    [[nodiscard]] std::string file_contents(bool is_text) const;
    [[nodiscard]] LabValue value_of(const toml::node& node, std::string_view key) const;

    const toml::table* table_;
    Lab* lab_;
};

} // namespace abide
