// Runs the small program with which DWARF describes a function's rows (DWARF 5, 6.4.2).
#include "loader/byte_stream.hpp"
#include "loader/unwind/unwind_table.hpp"

#include <dwarf.h>

#include <algorithm>

namespace abide {
namespace {

class RowWriter {
public:
    RowWriter(const UnwindEntry& entry, const std::string& file)
        : entry_(&entry), file_(&file), row_{.start = entry.range.start} {}

    std::vector<UnwindRow> rows() {
        run(entry_->common_program);
        initial_ = row_;
        run(entry_->program);
        finish_row();
        return std::move(rows_);
    }

private:
    using Place = UnwindRow::Place;

    void run(std::span<const std::byte> program) {
        for (ByteStream stream(program, *file_, "the unwind table"); !stream.at_end();) {
            const auto code = stream.next<std::uint8_t>();
            const unsigned operand = code & 0x3fU;
            if (const unsigned kind = code & 0xc0U; kind == DW_CFA_advance_loc) {
                advance(operand);
            } else if (kind == DW_CFA_offset) {
                set_offset(operand, stream.next_number());
            } else if (kind == DW_CFA_restore) {
                restore(operand);
            } else if (!step_frame(code, stream)) {
                step_register(code, stream);
            }
        }
    }

    /// Returns false for an instruction that is about one register.
    bool step_frame(std::uint8_t code, ByteStream& stream) {
        const bool is_factored = code == DW_CFA_def_cfa_sf || code == DW_CFA_def_cfa_offset_sf;
        const auto next_offset = [&] {
            return is_factored ? factored(stream.next_number(true)) : static_cast<std::int64_t>(stream.next_number());
        };
        switch (code) {
        case DW_CFA_nop:
            break;
        case DW_CFA_advance_loc1:
            advance(stream.next<std::uint8_t>());
            break;
        case DW_CFA_advance_loc2:
            advance(stream.next<std::uint16_t>());
            break;
        case DW_CFA_advance_loc4:
            advance(stream.next<std::uint32_t>());
            break;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
        case DW_CFA_def_cfa_register:
            row_.cfa_is_expression = false;
            row_.cfa_register = static_cast<unsigned>(stream.next_number());
            row_.cfa_offset = code == DW_CFA_def_cfa_register ? row_.cfa_offset : next_offset();
            break;
        case DW_CFA_def_cfa_offset:
        case DW_CFA_def_cfa_offset_sf:
            row_.cfa_offset = next_offset();
            break;
        case DW_CFA_def_cfa_expression:
            row_.cfa_is_expression = true;
            stream.next_bytes(stream.next_number());
            break;
        case DW_CFA_remember_state:
            remembered_.push_back(row_);
            break;
        case DW_CFA_restore_state:
            if (remembered_.empty()) {
                stream.fail("restores a state that it has not remembered");
            }
            remembered_.back().start = row_.start;
            row_ = remembered_.back();
            remembered_.pop_back();
            break;
        case DW_CFA_AARCH64_negate_ra_state:
            row_.is_link_signed = !row_.is_link_signed;
            break;
        case DW_CFA_GNU_args_size:
            stream.next_number();
            break;
        default:
            return false;
        }
        return true;
    }

    void step_register(std::uint8_t code, ByteStream& stream) {
        const std::uint64_t reg = stream.next_number();
        switch (code) {
        case DW_CFA_offset_extended:
        case DW_CFA_offset_extended_sf:
            return set_offset(reg, stream.next_number(code == DW_CFA_offset_extended_sf));
        case DW_CFA_restore_extended:
            return restore(reg);
        case DW_CFA_undefined:
            return set(reg, {Place::Kind::undefined});
        case DW_CFA_same_value:
            return set(reg, {});
        case DW_CFA_register:
            return set(reg, {Place::Kind::in_register, static_cast<std::int32_t>(stream.next_number())});
        case DW_CFA_val_offset:
        case DW_CFA_val_offset_sf:
            stream.next_number();
            return set(reg, {Place::Kind::expression});
        case DW_CFA_expression:
        case DW_CFA_val_expression:
            stream.next_bytes(stream.next_number());
            return set(reg, {Place::Kind::expression});
        default:
            stream.fail(text("has the unknown instruction {:#x}", code));
        }
    }

    /// Null for a register that no routine has to preserve.
    static Place* place_in(UnwindRow& row, std::uint64_t reg) {
        if (reg < row.general.size()) {
            return &row.general.at(reg);
        }
        const std::uint64_t vector = reg - UnwindRow::first_vector;
        return vector < row.vectors.size() ? &row.vectors.at(vector) : nullptr;
    }
    void set(std::uint64_t reg, Place value) {
        if (Place* place = place_in(row_, reg)) {
            *place = value;
        }
    }
    void restore(std::uint64_t reg) {
        if (const Place* place = place_in(initial_, reg)) {
            set(reg, *place);
        }
    }
    [[nodiscard]] std::int64_t factored(std::uint64_t number) const {
        return static_cast<std::int64_t>(number * static_cast<std::uint64_t>(entry_->data_factor));
    }
    void set_offset(std::uint64_t reg, std::uint64_t number) {
        set(reg, {Place::Kind::on_stack, static_cast<std::int32_t>(factored(number))});
    }

    void advance(std::uint64_t steps) {
        if (const std::uint64_t distance = steps * entry_->code_factor; distance != 0) {
            finish_row();
            row_.start = row_.start + distance;
        }
    }
    void finish_row() {
        UnwindRow& row = rows_.emplace_back(row_);
        if (const std::uint32_t column = entry_->return_column; column != UnwindRow::link) {
            const Place* place = place_in(row_, column);
            const Place own{Place::Kind::in_register, static_cast<std::int32_t>(column)};
            const Place found = place != nullptr ? *place : Place{Place::Kind::expression};
            row.general[UnwindRow::link] = found == Place{} ? own : found;
        }
    }

    const UnwindEntry* entry_;
    const std::string* file_;
    UnwindRow row_;
    UnwindRow initial_;
    std::vector<UnwindRow> remembered_;
    std::vector<UnwindRow> rows_;
};

} // namespace

std::vector<UnwindRow> rows_of(const UnwindEntry& entry, const std::string& file) {
    return entry.compact_encoding != 0 ? std::vector{compact_row(entry)} : RowWriter(entry, file).rows();
}

const UnwindRow& row_at(std::span<const UnwindRow> rows, Address address) {
    return *std::prev(std::upper_bound(rows.begin() + 1, rows.end(), address,
                                       [](Address wanted, const UnwindRow& row) { return wanted < row.start; }));
}

} // namespace abide
