#include "loader/go_module_data.hpp"

namespace abide {
namespace {

/// The file's bytes from that address to the end of its segment.
ByteReader bytes_from(const ByteReader& file, const LoadPlan& plan, Address address) {
    for (const Segment& segment : plan.segments) {
        if (segment.range.contains(address) && address - segment.range.start < segment.file_size) {
            return {file.slice(segment.offset, segment.file_size, "a segment").subspan(address - segment.range.start),
                    file.file()};
        }
    }
    return {{}, file.file()};
}

} // namespace

std::unique_ptr<GoTable> find_go_table_in(std::span<const std::uint64_t> words, const ByteReader& file,
                                          const LoadPlan& plan) {
    constexpr std::uint64_t largest_header = 128;
    constexpr std::size_t text_word = 22;
    constexpr std::size_t data_word = 40; // Two fewer before Go 1.20.
    for (std::size_t index = 0; index + data_word < words.size(); ++index) {
        const ByteReader table = words[index + 1] - words[index] - 1 < largest_header
                                     ? bytes_from(file, plan, {words[index]})
                                     : ByteReader{{}, {}};
        const auto magic =
            table.bytes().size() > largest_header ? table.read<std::uint32_t>(FileOffset{0}, "Go's table") : 0;
        if (magic == GoTable::magic_of_1_18 || magic == GoTable::magic_of_1_20) {
            const Address data{words[index + data_word - (magic == GoTable::magic_of_1_18 ? 2 : 0)]};
            return std::make_unique<GoTable>(table, Address{words[index + text_word]}, bytes_from(file, plan, data));
        }
    }
    return nullptr;
}

} // namespace abide
