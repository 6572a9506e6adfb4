// Breaks of the rules about signed return addresses, landing pads and unwind tables.
#pragma once

#include "abi_checks/analysis/unwind_agreement.hpp"
#include "abi_checks/stories/namer.hpp"
#include "emulator/a64/instruction.hpp"

namespace abide {

/// `instruction` authenticates x30, signs it, or leaves the routine. `link` and `sp` are as they are just before it.
Story tell_unbalanced_signing(const Namer& namer, Address pc, const Instruction& instruction, const Value& link,
                              const Value& sp, Address signed_at);

/// `jump` is null for a routine's entry.
Story tell_missing_pad(const Namer& namer, Address target, Address jump, std::string why);

struct WrongUnwindRow {
    Address instruction; ///< Where the row is wrong.
    Address culprit;     ///< The last instruction that changed what the row is wrong about.
    UnwindMismatch mismatch;
    UnwindRow row;
    FrameState state;
    bool is_compact = false;
};

Story tell_wrong_unwind_row(const Namer& namer, const WrongUnwindRow& wrong);
Story tell_wrong_go_frame_size(const Namer& namer, Address culprit, std::int64_t stated, std::int64_t actual);
Story tell_missing_unwind_table(const Namer& namer, Address call);

} // namespace abide
