#pragma once

#include "harness/grade/lab.hpp"
#include "harness/toml/toml_table.hpp"

namespace abide {

/// A table of a lab file.
class LabTable : public TomlTable {
public:
    LabTable(const toml::table& table, Lab& lab, std::string_view keys)
        : TomlTable(table, lab.path, keys), lab_(&lab) {}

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

    Lab* lab_;
};

} // namespace abide
