// Compares what an unwind table says of a frame with what the code has done to it.
#pragma once

#include "abi_checks/analysis/frame_state.hpp"
#include "loader/view/code_view.hpp"

#include <map>

namespace abide {

struct UnwindMismatch {
    enum class Kind : std::uint8_t { frame_address, place_of_register, signing };

    Kind kind = Kind::frame_address;
    Register reg = Register::none; ///< That the frame's address counts from, or whose place is wrong.
    bool is_sure = true;           ///< If not, the model has lost track, or the table uses an expression.
};

/// `previous` limits the comparison to what the row says anew.
std::optional<UnwindMismatch> compare_with_row(const FrameState& state, const UnwindRow& row,
                                               const UnwindRow* previous = nullptr);
/// The same for the time during which a call is open, and x30 is the callee's.
std::optional<UnwindMismatch> compare_at_call(const FrameState& state, const UnwindRow& row);

/// Whether a slot holds the register's entry value, or may hold it.
bool is_saved_in_frame(const FrameState& state, Register reg);

Register register_of_column(unsigned column);
unsigned column_of(Register reg);
UnwindRow::Place place_in_row(const UnwindRow& row, Register reg);

/// The rows of the unwind entries that one routine's code lies in, each read once.
class UnwindRows {
public:
    struct Table {
        const UnwindEntry* entry = nullptr;
        std::vector<UnwindRow> rows;
        std::vector<LandingPadRange> landing_pads;
        /// Some compilers describe only the state after the prologue. Such a table claims to hold only at calls.
        bool describes_an_epilogue = false;
    };

    explicit UnwindRows(const CodeView& view) : view_(&view) {}

    /// Null if no entry holds the address. Throws an Error if the entry is damaged.
    const Table* table_at(Address address);
    /// Whether DWARF has a row for the address, and the state is certain not to fit it.
    bool contradicts(const FrameState& state, Address address);

private:
    const CodeView* view_;
    std::map<const UnwindEntry*, Table> tables_;
    const Table* recent_ = nullptr;
};

} // namespace abide
