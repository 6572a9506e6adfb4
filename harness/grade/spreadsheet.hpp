// A CSV file, as a course system exports it or a spreadsheet saves it again.
#pragma once

#include "harness/toolchain.hpp"

#include <functional>

namespace abide {

struct Spreadsheet {
    struct Row {
        std::size_t line = 0; ///< As a spreadsheet numbers its rows.
        Words cells;          ///< As many as the header has.
    };

    Path path;
    Words header;
    std::vector<Row> rows; ///< Without the empty ones.

    /// Letter case, spaces and underscores do not count.
    [[nodiscard]] std::optional<std::size_t> column(std::string_view name) const;
    /// Without the spaces round it. Empty if there is no such column.
    [[nodiscard]] std::string cell(const Row& row, std::string_view column_name) const;
    /// Nothing for an empty cell. Throws an Error for one that is no number.
    [[nodiscard]] std::optional<double> number(const Row& row, std::size_t column_index) const;
    [[nodiscard]] std::string place(const Row& row) const;
};

/// The header is the first row that `is_header` accepts, with commas, semicolons or tabs between its cells. Numbers
/// with a decimal comma get a point. Throws an Error with `expected` as its advice if there is no such row.
Spreadsheet read_spreadsheet(const Path& path, const std::function<bool(const Spreadsheet&)>& is_header,
                             const std::string& expected);

} // namespace abide
