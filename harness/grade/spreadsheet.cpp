#include "harness/grade/spreadsheet.hpp"

#include "harness/grade/submission.hpp"

#include <csv.h>
#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace abide {
namespace {

struct Cells {
    std::vector<Words> rows{{}};
    bool is_whole = true; ///< If not, a quote is out of place in the last row.
};

Cells split_cells(const std::string& contents, unsigned char separator) {
    Cells cells;
    csv_parser parser{};
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, separator);
    csv_set_space_func(&parser, [](unsigned char letter) { return letter == ' ' ? 1 : 0; });
    const auto on_cell = [](void* bytes, std::size_t size, void* all) {
        static_cast<Cells*>(all)->rows.back().emplace_back(size != 0 ? static_cast<const char*>(bytes) : "", size);
    };
    const auto on_row = [](int, void* all) { static_cast<Cells*>(all)->rows.emplace_back(); };
    const std::size_t parsed = csv_parse(&parser, contents.data(), contents.size(), on_cell, on_row, &cells);
    csv_set_opts(&parser, CSV_STRICT | CSV_STRICT_FINI); // Only now, since a quote inside a cell is fine.
    cells.is_whole = parsed == contents.size() && csv_fini(&parser, on_cell, on_row, &cells) == 0;
    csv_free(&parser);
    return cells;
}

std::string without_padding(const std::string& cell) {
    return std::string(trimmed(replaced(cell, "\u00a0", " ")));
}

std::string key_of_title(std::string_view title) {
    return replaced(replaced(in_lower_case(without_padding(std::string(title))), " ", ""), "_", "");
}

void add_rows(Spreadsheet& sheet, const std::vector<Words>& rows, std::size_t first) {
    static const RE2 decimal_comma(R"(\s*[-+]?\d+,(\d\d?|\d{4,})\s*)");
    while (!sheet.header.empty() && sheet.header.back().empty()) {
        sheet.header.pop_back();
    }
    for (std::size_t index = first; index < rows.size(); ++index) {
        Spreadsheet::Row row{index + 1, rows[index]};
        const auto is_blank = [](const std::string& cell) { return without_padding(cell).empty(); };
        if (std::ranges::all_of(row.cells, is_blank)) {
            continue;
        }
        if (!std::ranges::all_of(std::span(row.cells).subspan(std::min(row.cells.size(), sheet.header.size())),
                                 is_blank)) {
            throw Error(sheet.place(row), "has more cells than the header", "put a cell that holds a comma in quotes");
        }
        row.cells.resize(sheet.header.size());
        for (std::string& cell : row.cells) {
            cell = RE2::FullMatch(cell, decimal_comma) ? replaced(cell, ",", ".") : cell;
        }
        sheet.rows.push_back(std::move(row));
    }
}

} // namespace

std::optional<std::size_t> Spreadsheet::column(std::string_view name) const {
    const auto found = std::ranges::find(header, key_of_title(name), key_of_title);
    return found != header.end() ? std::optional(static_cast<std::size_t>(found - header.begin())) : std::nullopt;
}

std::string Spreadsheet::cell(const Row& row, std::string_view column_name) const {
    const auto index = column(column_name);
    return index ? without_padding(row.cells[*index]) : "";
}

std::optional<double> Spreadsheet::number(const Row& row, std::size_t column_index) const {
    const std::string typed = replaced(without_padding(row.cells[column_index]), "\u2212", "-");
    if (typed.empty()) {
        return std::nullopt;
    }
    double value = 0;
    const char* end = typed.data() + typed.size();
    if (std::from_chars(typed.data() + (typed.starts_with('+') ? 1 : 0), end, value).ptr != end || typed == "+" ||
        !std::isfinite(value)) {
        throw Error(place(row), text("has \"{}\" under {}, which is not a plain number", typed, header[column_index]),
                    "write it as in 2.5 or -1");
    }
    return value;
}

std::string Spreadsheet::place(const Row& row) const {
    return text("{}:{}", path, row.line);
}

Spreadsheet read_spreadsheet(const Path& path, const std::function<bool(const Spreadsheet&)>& is_header,
                             const std::string& expected) {
    constexpr std::size_t most_title_rows = 20;
    if (MappedFile(path).characters().starts_with("PK\3\4")) {
        throw Error(path, "is a workbook, not CSV", "save it as CSV, in UTF-8");
    }
    const std::string contents = read_text(path);
    for (const char separator : {',', ';', '\t'}) {
        const Cells cells = split_cells(contents, static_cast<unsigned char>(separator));
        for (std::size_t index = 0; index < std::min(cells.rows.size(), most_title_rows); ++index) {
            Spreadsheet sheet{path};
            std::ranges::transform(cells.rows[index], std::back_inserter(sheet.header), without_padding);
            if (!is_header(sheet)) {
                continue;
            }
            if (!cells.is_whole) {
                throw Error(text("{}:{}", path, cells.rows.size()), "has a quote that is never closed",
                            "close it, or save the file again from a spreadsheet");
            }
            add_rows(sheet, cells.rows, index + 1);
            return sheet;
        }
    }
    throw Error(path, "has no row of column names that abide knows", expected);
}

} // namespace abide
