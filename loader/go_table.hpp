// The table of functions that Go's linker puts in every program, stripped or not, for the runtime's own use.
// Its layout is that of pcHeader, moduledata and _func in Go's runtime, from Go 1.18 on.
#pragma once

#include "loader/byte_reader.hpp"
#include "loader/debug_info.hpp"
#include "loader/symbols.hpp"

namespace abide {

/// The argument frame of an assembly function, from its declaration in Go. Offsets count from the first argument.
struct GoDeclaration {
    std::uint64_t size = 0;
    /// Where the results begin; `size` if there are none. Absent if the arguments are too many for Go to record.
    std::optional<std::uint64_t> results;
    /// The arguments, or their fields, as offset and size. Complete only if `results` is known.
    std::vector<std::pair<std::uint64_t, std::uint64_t>> arguments;
};

class GoTable {
public:
    /// Of a release that is not known: it has no functions.
    explicit GoTable(AddressRange text) : text_(text) {}
    /// `table` begins at the header, and `function_data` at moduledata's gofunc. Throws an Error if they are damaged.
    GoTable(ByteReader table, Address text, ByteReader function_data);

    static constexpr std::uint32_t magic_of_1_18 = 0xffff'fff0;
    static constexpr std::uint32_t magic_of_1_20 = 0xffff'fff1;

    /// All of Go's code, its assembly included.
    [[nodiscard]] AddressRange text() const { return text_; }
    /// In order of address. The other members take one of these.
    [[nodiscard]] std::span<const Symbol> functions() const { return functions_; }
    [[nodiscard]] const Symbol* function_at(Address address) const;

    [[nodiscard]] bool is_assembly(const Symbol& function) const;
    // These are absent where the table is damaged, too.
    [[nodiscard]] std::optional<GoDeclaration> declaration_of(const Symbol& function) const;
    [[nodiscard]] std::optional<SourceLine> line_at(Address address) const;
    /// How far sp lies below its value at the call, just before that instruction.
    [[nodiscard]] std::optional<std::uint32_t> frame_size_at(Address address) const;

private:
    struct Record {
        std::uint64_t offset;
        bool is_assembly;
    };

    template <typename T>
    [[nodiscard]] T field(std::uint64_t offset) const {
        return table_.read<T>(FileOffset{offset}, "Go's table");
    }
    [[nodiscard]] const Record& record_of(const Symbol& function) const {
        return records_[static_cast<std::size_t>(&function - functions_.data())];
    }
    [[nodiscard]] std::optional<std::uint64_t> data_of(const Symbol& function, unsigned index) const;
    [[nodiscard]] std::uint32_t value_at(std::uint64_t encoded, std::uint64_t offset_in_function) const;

    ByteReader table_{{}, {}};
    ByteReader function_data_{{}, {}};
    AddressRange text_;
    std::uint64_t record_size_ = 0;
    std::vector<Symbol> functions_;
    std::vector<Record> records_;
};

} // namespace abide
