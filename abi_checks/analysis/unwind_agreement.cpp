#include "abi_checks/analysis/unwind_agreement.hpp"

#include "abi_checks/analysis/evaluator.hpp"

namespace abide {
namespace {

constexpr RegisterSet unwound_registers =
    RegisterSet::span(x_register(19), Register::lr) | RegisterSet::span(v_register(8), v_register(15));

std::optional<UnwindMismatch> compare_frame_address(const FrameState& state, const UnwindRow& row) {
    const Register base = register_of_column(row.cfa_register);
    const Value& value = state[base];
    if (!row.cfa_is_expression && plus(value, row.cfa_offset).equals(Value::on_entry(Register::sp))) {
        return std::nullopt;
    }
    // A routine such as longjmp describes the frame that it is about to go to, by a pointer to its buffer.
    const bool has_lost_track =
        (value.kind == Value::Kind::opaque && (value.traces.contains(Register::sp) || value.is_loaded)) ||
        (base != Register::sp && base != Register::fp && !value.is_on_stack()) ||
        (value.kind == Value::Kind::entry && value.base < index_of(Register::x8));
    return UnwindMismatch{UnwindMismatch::Kind::frame_address, base, !row.cfa_is_expression && !has_lost_track};
}

std::optional<UnwindMismatch> compare_place(const FrameState& state, const UnwindRow& row, Register reg) {
    using PlaceKind = UnwindRow::Place::Kind;
    const auto [kind, where] = place_in_row(row, reg);
    if (kind == PlaceKind::undefined) {
        return std::nullopt;
    }
    const Value missing{.traces = state.escaped};
    const Value* held = &state[kind == PlaceKind::in_register ? register_of_column(static_cast<unsigned>(where)) : reg];
    if (kind == PlaceKind::on_stack) {
        const StackSlot* slot =
            state.slot_at({.kind = Value::Kind::entry, .base = index_of(Register::sp), .offset = where});
        held = slot != nullptr ? &slot->value : &missing;
    }
    const Value& found = *held;
    const bool is_signed = reg == Register::lr && found.kind == Value::Kind::signed_link;
    if (kind == PlaceKind::expression || (!is_signed && (!found.is_entry_of(reg) || found.offset != 0))) {
        // A stub may have saved the register before the routine was entered, as the PLT does for the dynamic linker.
        const bool may_be_saved_above = kind == PlaceKind::on_stack && where >= 0 && !is_saved_in_frame(state, reg);
        const bool has_lost_track =
            may_be_saved_above || (found.kind == Value::Kind::opaque && found.traces.contains(reg));
        return UnwindMismatch{UnwindMismatch::Kind::place_of_register, reg,
                              kind != PlaceKind::expression && !has_lost_track};
    }
    if (reg == Register::lr && is_signed != row.is_link_signed) {
        return UnwindMismatch{UnwindMismatch::Kind::signing, reg};
    }
    return std::nullopt;
}

} // namespace

bool is_saved_in_frame(const FrameState& state, Register reg) {
    return std::ranges::any_of(state.slots(),
                               [&](const StackSlot& slot) { return slot.value.all_traces().contains(reg); });
}

Register register_of_column(unsigned column) {
    if (column <= UnwindRow::sp) {
        return x_register(column);
    }
    return column - UnwindRow::first_vector < 32 ? v_register(column - UnwindRow::first_vector) : Register::none;
}

unsigned column_of(Register reg) {
    return is_vector(reg) ? UnwindRow::first_vector + index_of(reg) - index_of(Register::v0) : index_of(reg);
}

UnwindRow::Place place_in_row(const UnwindRow& row, Register reg) {
    return is_vector(reg) ? row.vectors.at(column_of(reg) - UnwindRow::first_vector) : row.general.at(column_of(reg));
}

std::optional<UnwindMismatch> compare_with_row(const FrameState& state, const UnwindRow& row,
                                               const UnwindRow* previous) {
    if (row.general[UnwindRow::link].kind == UnwindRow::Place::Kind::undefined) {
        return std::nullopt; // The table says that unwinding ends here.
    }
    const bool has_same_frame = previous != nullptr && previous->cfa_register == row.cfa_register &&
                                previous->cfa_offset == row.cfa_offset && !previous->cfa_is_expression;
    if (const auto mismatch = has_same_frame ? std::nullopt : compare_frame_address(state, row)) {
        return mismatch;
    }
    for (const Register reg : unwound_registers) {
        const bool is_new = previous == nullptr || place_in_row(*previous, reg) != place_in_row(row, reg) ||
                            (reg == Register::lr && previous->is_link_signed != row.is_link_signed);
        if (const auto mismatch = is_new ? compare_place(state, row, reg) : std::nullopt) {
            return mismatch;
        }
    }
    return std::nullopt;
}

std::optional<UnwindMismatch> compare_at_call(const FrameState& state, const UnwindRow& row) {
    const auto mismatch = compare_with_row(state, row);
    const bool is_link_unsaved = row.general[UnwindRow::link] == UnwindRow::Place{};
    return !mismatch && is_link_unsaved && is_saved_in_frame(state, Register::lr)
               ? UnwindMismatch{UnwindMismatch::Kind::place_of_register, Register::lr}
               : mismatch;
}

const UnwindRows::Table* UnwindRows::table_at(Address address) {
    if (recent_ != nullptr && recent_->entry->range.contains(address)) {
        return recent_;
    }
    const UnwindEntry* entry = unwind_entry_at(view_->unwind_entries, address);
    const CodeFile* file = entry != nullptr ? view_->file_at(address) : nullptr;
    if (file == nullptr) {
        return nullptr;
    }
    auto known = tables_.find(entry);
    if (known == tables_.end()) {
        Table table{entry, rows_of(*entry, file->name)};
        table.describes_an_epilogue =
            std::ranges::adjacent_find(table.rows, [](const UnwindRow& one, const UnwindRow& next) {
                return one.cfa_offset != 0 && next.cfa_offset == 0 && next.cfa_register == UnwindRow::sp;
            }) != table.rows.end();
        if (const Address pads = entry->landing_pad_table) {
            table.landing_pads = read_landing_pads(*entry, {pads, view_->bytes_from(pads)}, file->name);
        }
        known = tables_.emplace(entry, std::move(table)).first;
    }
    return recent_ = &known->second;
}

bool UnwindRows::contradicts(const FrameState& state, Address address) {
    const Table* table = table_at(address);
    const auto mismatch = table != nullptr && table->entry->compact_encoding == 0
                              ? compare_with_row(state, row_at(table->rows, address))
                              : std::nullopt;
    return mismatch && mismatch->is_sure;
}

} // namespace abide
