#include "loader/macho/unwind_tables.hpp"

#include "loader/macho/byte_stream.hpp"

#include <dwarf.h>

namespace abide::macho {
namespace {

constexpr std::uint64_t frame_pointer = 29;
constexpr std::uint64_t link_register = 30;

struct UnwindSection {
    ByteStream bytes;
    Address address;

    template <typename T>
    T at(std::uint64_t position) {
        return bytes.seek(position).next<T>();
    }
};

UnwindSection unwind_section(const MachFile& file, std::string_view name) {
    for (const Section& section : file.sections()) {
        if (text_of(section.name) == name) {
            return {{file, {section.file_offset, static_cast<std::uint32_t>(section.size)}, name}, {section.address}};
        }
    }
    return {{file, {}, name}, {}};
}

/// The index of the last of `count` ascending keys that is not above `wanted`.
template <typename Key>
std::optional<std::uint64_t> last_up_to(std::uint64_t count, std::uint64_t wanted, Key key_at) {
    std::uint64_t low = 0;
    while (low < count) {
        if (const std::uint64_t middle = (low + count) / 2; key_at(middle) <= wanted) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low != 0 ? std::optional(low - 1) : std::nullopt;
}

/// Fills in the rule's function, personality and data, and returns the function's word, or 0.
std::uint32_t find_compact_word(const MachFile& file, Address pc, UnwindRule& rule) {
    struct Table {
        std::uint32_t version, common_words, common_count, personalities, personality_count, index, index_count;
    };
    struct IndexEntry {
        std::uint32_t function, page, language_data;
    };
    struct Page {
        std::uint32_t kind;
        std::uint16_t entries, count, words, word_count;
    };
    using Pair = std::array<std::uint32_t, 2>;
    constexpr std::uint32_t compressed = 3;
    UnwindSection info = unwind_section(file, "__unwind_info");
    const std::uint64_t offset = pc - file.base();
    const Table table = info.address ? info.at<Table>(0) : Table{};
    const auto index_at = [&](std::uint64_t place) {
        return info.at<IndexEntry>(table.index + place * sizeof(IndexEntry));
    };
    const auto place =
        last_up_to(table.index_count, offset, [&](std::uint64_t each) { return index_at(each).function; });
    if (!place || *place + 1 == table.index_count) {
        return 0;
    }
    const IndexEntry index = index_at(*place);
    const auto page = info.at<Page>(index.page);
    const auto entry_at = [&](std::uint64_t number) {
        if (page.kind != compressed) {
            return info.at<Pair>(index.page + page.entries + number * sizeof(Pair));
        }
        const auto entry = info.at<std::uint32_t>(index.page + page.entries + 4 * number);
        const std::uint64_t word = entry >> 24;
        return Pair{index.function + (entry & 0xff'ffff),
                    info.at<std::uint32_t>(word < table.common_count
                                               ? table.common_words + 4 * word
                                               : index.page + page.words + 4 * (word - table.common_count))};
    };
    const auto number = last_up_to(page.count, offset, [&](std::uint64_t each) { return entry_at(each)[0]; });
    const auto [function, word] = number ? entry_at(*number) : Pair{};
    rule.function = file.base() + function;
    if (const std::uint64_t personality = word >> 28 & 3; personality != 0) {
        rule.personality_slot = file.base() + info.at<std::uint32_t>(table.personalities + 4 * (personality - 1));
    }
    const auto data_at = [&](std::uint64_t each) { return info.at<Pair>(index.language_data + each * sizeof(Pair)); };
    const auto data = last_up_to((index_at(*place + 1).language_data - index.language_data) / sizeof(Pair), function,
                                 [&](std::uint64_t each) { return data_at(each)[0]; });
    if (data && data_at(*data)[0] == function) {
        rule.language_data = file.base() + data_at(*data)[1];
    }
    return word;
}

/// The pairs of callee-saved registers lie in order, downwards from the frame record or the caller's sp.
void apply_compact_word(std::uint32_t word, bool has_record, UnwindRule& rule) {
    std::uint64_t place = 0;
    const auto save_pair = [&](std::uint64_t first, std::uint64_t second) {
        rule.saves[first] = place -= 8;
        rule.saves[second] = place -= 8;
    };
    rule.offset = has_record ? 16 : 16 * std::uint64_t{word >> 12 & 0xfff};
    if (has_record) {
        rule.base = frame_pointer;
        save_pair(link_register, frame_pointer);
    }
    for (std::uint64_t bit = 0; bit < 12; ++bit) {
        if (const std::uint64_t first = bit < 8 ? 19 + 2 * bit : 72 + 2 * (bit - 8); (word >> bit & 1) != 0) {
            save_pair(first, first + 1);
        }
    }
}

/// Reads one function's entry in __eh_frame: see "Exception Frames" in the Linux Standard Base, and DWARF's "Call Frame
/// Information".
class FrameProgram {
public:
    FrameProgram(const UnwindSection& frames, Address pc) : bytes_(frames.bytes), address_(frames.address), pc_(pc) {}

    /// Nothing if the entry at that position is another function's, or a common one.
    std::optional<UnwindRule> run(std::uint64_t position) {
        const std::uint64_t end = position + 4 + bytes_.seek(position).next<std::uint32_t>();
        const auto distance = bytes_.next<std::uint32_t>();
        if (distance == 0) {
            return std::nullopt;
        }
        const std::uint64_t common = position + 4 - distance;
        const std::uint64_t common_end = common + 4 + bytes_.seek(common).next<std::uint32_t>();
        read_common_entry(common + 8);
        const std::uint64_t common_program = bytes_.position();

        bytes_.seek(position + 8);
        reached_ = rule_.function = next_pointer(address_format_);
        if (pc_ - rule_.function >= next_pointer(address_format_ & 0xf).value) {
            return std::nullopt;
        }
        const std::uint64_t extra = has_extra_data_ ? bytes_.next_number() : 0;
        const std::uint64_t program = bytes_.position() + extra;
        rule_.language_data = extra != 0 ? next_pointer(data_format_) : Address{};
        execute(common_program, common_end);
        initial_ = rule_;
        execute(program, end);
        return rule_;
    }

private:
    void read_common_entry(std::uint64_t position) {
        bytes_.seek(position + 1);
        const std::string_view letters = bytes_.next_string();
        code_step_ = bytes_.next_number();
        data_step_ = bytes_.next_number(true);
        bytes_.next<std::uint8_t>(); // The return address is in x30.
        has_extra_data_ = letters.starts_with('z');
        const std::uint64_t extra = has_extra_data_ ? bytes_.next_number() : 0;
        const std::uint64_t end = bytes_.position() + extra;
        for (const char letter : letters) {
            if (letter == 'P') { // Mach-O always names it through a slot.
                rule_.personality_slot = next_pointer(bytes_.next<std::uint8_t>());
            } else if (letter == 'L' || letter == 'R') {
                (letter == 'L' ? data_format_ : address_format_) = bytes_.next<std::uint8_t>();
            }
        }
        bytes_.seek(end);
    }

    Address next_pointer(unsigned format) {
        if (format == DW_EH_PE_omit) {
            return {};
        }
        const Address place = address_ + bytes_.position();
        const std::int64_t value =
            (format & 7) == DW_EH_PE_udata4 ? bytes_.next<std::int32_t>() : bytes_.next<std::int64_t>();
        return (value != 0 && (format & 0x70) == DW_EH_PE_pcrel ? place : Address{}).moved(value);
    }

    void execute(std::uint64_t start, std::uint64_t end) {
        for (bytes_.seek(start); bytes_.position() < end && reached_ <= pc_;) {
            const auto code = bytes_.next<std::uint8_t>();
            const std::uint64_t operand = code & 0x3f;
            if ((code & 0xc0) == DW_CFA_advance_loc) {
                reached_ = reached_ + operand * code_step_;
            } else if ((code & 0xc0) == DW_CFA_offset) {
                save(operand, false);
            } else if ((code & 0xc0) == DW_CFA_restore) {
                restore(operand);
            } else {
                execute_extended(code);
            }
        }
    }

    void forget(std::uint64_t reg) {
        rule_.saves.erase(reg);
        rule_.copies.erase(reg);
    }
    void save(std::uint64_t reg, bool is_signed) {
        forget(reg);
        rule_.saves[reg] = bytes_.next_number(is_signed) * data_step_;
    }
    void restore(std::uint64_t reg) {
        forget(reg);
        if (initial_.saves.contains(reg)) {
            rule_.saves[reg] = initial_.saves[reg];
        }
    }

    void execute_extended(std::uint8_t code) {
        switch (code) {
        case DW_CFA_nop:
        case DW_CFA_AARCH64_negate_ra_state:
            break;
        case DW_CFA_advance_loc1:
            reached_ = reached_ + bytes_.next<std::uint8_t>() * code_step_;
            break;
        case DW_CFA_advance_loc2:
            reached_ = reached_ + bytes_.next<std::uint16_t>() * code_step_;
            break;
        case DW_CFA_advance_loc4:
            reached_ = reached_ + bytes_.next<std::uint32_t>() * code_step_;
            break;
        case DW_CFA_offset_extended:
        case DW_CFA_offset_extended_sf:
            return save(bytes_.next_number(), code == DW_CFA_offset_extended_sf);
        case DW_CFA_restore_extended:
            return restore(bytes_.next_number());
        case DW_CFA_undefined:
        case DW_CFA_same_value:
        case DW_CFA_register: {
            const std::uint64_t reg = bytes_.next_number();
            forget(reg);
            rule_.is_outermost |= code == DW_CFA_undefined && reg == link_register;
            if (code == DW_CFA_register) {
                rule_.copies[reg] = bytes_.next_number();
            }
            break;
        }
        case DW_CFA_remember_state:
            return remembered_.push_back(rule_);
        case DW_CFA_restore_state:
            if (remembered_.empty()) {
                bytes_.fail("restores a state that it has not remembered");
            }
            rule_ = remembered_.back();
            return remembered_.pop_back();
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
        case DW_CFA_def_cfa_register:
            rule_.base = bytes_.next_number();
            if (code != DW_CFA_def_cfa_register) {
                execute_extended(code == DW_CFA_def_cfa ? DW_CFA_def_cfa_offset : DW_CFA_def_cfa_offset_sf);
            }
            break;
        case DW_CFA_def_cfa_offset:
            rule_.offset = bytes_.next_number();
            break;
        case DW_CFA_def_cfa_offset_sf:
            rule_.offset = bytes_.next_number(true) * data_step_;
            break;
        default:
            bytes_.fail("holds an instruction that abide does not follow");
        }
    }

    ByteStream bytes_;
    Address address_;
    Address pc_;
    Address reached_;
    std::uint64_t code_step_ = 1;
    std::uint64_t data_step_ = 1;
    bool has_extra_data_ = false;
    std::uint8_t address_format_ = DW_EH_PE_absptr;
    std::uint8_t data_format_ = DW_EH_PE_omit;
    UnwindRule rule_;
    UnwindRule initial_;
    std::vector<UnwindRule> remembered_;
};

} // namespace

std::optional<UnwindRule> find_unwind_rule(const MachFile& file, Address pc) try {
    enum Mode : std::uint8_t { frameless = 2, dwarf = 3, frame_record = 4 };
    UnwindRule rule;
    const std::uint32_t word = find_compact_word(file, pc, rule);
    const std::uint32_t mode = word >> 24 & 0xf;
    if (mode == frameless || mode == frame_record) {
        apply_compact_word(word, mode == frame_record, rule);
        return rule;
    }
    // The word's position is only where to start looking.
    UnwindSection frames = unwind_section(file, "__eh_frame");
    for (std::uint64_t position = mode == dwarf ? word & 0xff'ffff : 0; !frames.bytes.seek(position).at_end();
         position += std::uint64_t{4} + frames.at<std::uint32_t>(position)) {
        if (auto found = FrameProgram(frames, pc).run(position)) {
            return found;
        }
    }
    return std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

} // namespace abide::macho
