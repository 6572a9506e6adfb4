#include "loader/go_table.hpp"

#include <algorithm>

namespace abide {
namespace {

struct GoHeader {
    std::uint32_t magic;
    std::uint32_t sizes;
    std::uint64_t function_count;
    std::uint64_t file_count;
    std::uint64_t unused;
    // Offsets from the header.
    std::uint64_t names;
    std::uint64_t units;
    std::uint64_t files;
    std::uint64_t encoded_values;
    std::uint64_t functions;
};

/// A line number follows from Go 1.20 on, then four bytes that end in the flags and the count of data offsets.
struct GoRecordStart {
    std::uint32_t entry;
    std::uint32_t name;
    std::uint32_t argument_size;
    std::uint32_t defer_return;
    std::uint32_t sp_values;
    std::uint32_t file_values;
    std::uint32_t line_values;
    std::uint32_t value_table_count;
    std::uint32_t unit;
};

struct GoIndexEntry {
    std::uint32_t entry;
    std::uint32_t record;
};

} // namespace

GoTable::GoTable(ByteReader table, Address text, ByteReader function_data)
    : table_(std::move(table)), function_data_(std::move(function_data)) {
    constexpr std::uint8_t assembly_flag = 4;
    const auto header = field<GoHeader>(0);
    record_size_ = sizeof(GoRecordStart) + (header.magic == magic_of_1_18 ? 4 : 8);
    const auto index = table_.read_table<GoIndexEntry>(
        FileOffset{header.functions}, (static_cast<std::uint32_t>(header.function_count) + 1UL) * sizeof(GoIndexEntry),
        "Go's table");
    text_ = {text + index.front().entry, text + index.back().entry};
    for (std::size_t number = 0; number + 1 < index.size(); ++number) {
        if (index[number + 1].entry < index[number].entry) {
            table_.fail("Go's functions are out of order");
        }
        const std::uint64_t record = header.functions + index[number].record;
        records_.push_back({record, (field<std::uint8_t>(record + record_size_ - 3) & assembly_flag) != 0});
        functions_.push_back({.name = string_at(table_.bytes(), header.names + field<GoRecordStart>(record).name),
                              .address = text + index[number].entry,
                              .size = index[number + 1].entry - index[number].entry,
                              .section_end = text_.end,
                              .visibility = Visibility::global,
                              .in_code = true,
                              .typed_function = true});
    }
}

const Symbol* GoTable::function_at(Address address) const {
    const auto above = std::ranges::upper_bound(functions_, address, {}, &Symbol::address);
    return above != functions_.begin() && text_.contains(address) ? &*std::prev(above) : nullptr;
}

bool GoTable::is_assembly(const Symbol& function) const {
    return record_of(function).is_assembly;
}

std::optional<std::uint64_t> GoTable::data_of(const Symbol& function, unsigned index) const {
    const std::uint64_t record = record_of(function).offset;
    if (index >= field<std::uint8_t>(record + record_size_ - 1)) {
        return std::nullopt;
    }
    const auto offset = field<std::uint32_t>(
        record + record_size_ + 4 * (std::uint64_t{field<GoRecordStart>(record).value_table_count} + index));
    return offset != ~0U ? std::optional(offset) : std::nullopt;
}

std::optional<GoDeclaration> GoTable::declaration_of(const Symbol& function) const try {
    struct PointerMaps {
        std::uint32_t count; ///< 2 if there are results.
        std::uint32_t bits;
    };
    constexpr unsigned pointer_maps = 0;
    constexpr unsigned argument_layout = 5;
    const auto maps_at = data_of(function, pointer_maps);
    const auto layout_at = data_of(function, argument_layout);
    if (!maps_at || !layout_at) {
        return std::nullopt;
    }
    const auto maps = function_data_.read<PointerMaps>(FileOffset{*maps_at}, "Go's data");
    // Older releases give each word two bits. The size on the TEXT line tells them apart, unless it is wrong.
    const std::uint64_t stated = field<GoRecordStart>(record_of(function).offset).argument_size;
    const bool has_two_bits =
        maps.bits % 2 == 0 && (field<GoHeader>(0).magic == magic_of_1_18 || (stated + 7) / 8 * 2 == maps.bits);
    GoDeclaration declaration{.size = std::uint64_t{maps.bits} * (has_two_bits ? 4 : 8)};

    // Pairs of offset and size, among marks from 0xf0 up.
    constexpr std::uint8_t end_mark = 0xff;
    constexpr std::uint8_t first_bracket = 0xfd;
    constexpr std::uint8_t first_mark = 0xf0;
    std::uint64_t at = *layout_at;
    std::uint64_t end = 0;
    const auto next = [&] { return function_data_.read<std::uint8_t>(FileOffset{at++}, "Go's data"); };
    for (std::uint8_t byte = next(); byte != end_mark; byte = next()) {
        if (byte < first_mark) {
            end = std::max(end, byte + declaration.arguments.emplace_back(byte, next()).second);
        } else if (byte < first_bracket) {
            return declaration;
        }
    }
    declaration.results =
        maps.count > 1 ? std::min(Address{end}.rounded_up(8).value, declaration.size) : declaration.size;
    return declaration;
} catch (const Error&) {
    return std::nullopt;
}

/// A table of values is pairs of varints: by how much the value changes, and for how many instructions it then holds.
std::uint32_t GoTable::value_at(std::uint64_t encoded, std::uint64_t offset_in_function) const {
    std::uint64_t at = field<GoHeader>(0).encoded_values + encoded;
    const auto next = [&] {
        std::uint32_t number = 0;
        for (unsigned shift = 0, byte = 0x80; byte >= 0x80 && shift < 32; shift += 7) {
            byte = field<std::uint8_t>(at++);
            number |= (byte & 0x7f) << shift;
        }
        return number;
    };
    std::uint32_t value = ~0U;
    for (std::uint64_t reached = 0; reached <= offset_in_function; reached += next() * instruction_size) {
        const std::uint32_t change = next();
        if (encoded == 0 || (change == 0 && reached != 0)) {
            table_.fail("Go's table has no line for an instruction");
        }
        value += change % 2 != 0 ? ~(change / 2) : change / 2;
    }
    return value;
}

std::optional<std::uint32_t> GoTable::frame_size_at(Address address) const try {
    const Symbol* function = function_at(address);
    if (function == nullptr) {
        return std::nullopt;
    }
    return value_at(field<GoRecordStart>(record_of(*function).offset).sp_values, address - function->address);
} catch (const Error&) {
    return std::nullopt;
}

std::optional<SourceLine> GoTable::line_at(Address address) const try {
    const Symbol* function = function_at(address);
    if (function == nullptr) {
        return std::nullopt;
    }
    const auto header = field<GoHeader>(0);
    const auto record = field<GoRecordStart>(record_of(*function).offset);
    const auto file = field<std::uint32_t>(
        header.units + 4 * (std::uint64_t{record.unit} + value_at(record.file_values, address - function->address)));
    return SourceLine{string_at(table_.bytes(), header.files + file),
                      value_at(record.line_values, address - function->address)};
} catch (const Error&) {
    return std::nullopt;
}

} // namespace abide
