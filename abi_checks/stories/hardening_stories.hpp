// Breaks of the rules about signed return addresses, landing pads and unwind tables.
#pragma once

#include "abi_checks/analysis/unwind_agreement.hpp"
#include "abi_checks/stories/namer.hpp"
#include "emulator/a64/instruction.hpp"

namespace abide {

struct UnbalancedSigning {
    Address pc;      ///< Of an instruction that authenticates x30, signs it, or leaves the routine.
    Signing signing; ///< That instruction's.
    // As things are just before it.
    bool is_signed = false;
    bool was_key_b = false;
    bool has_same_key = false; ///< And the same register for a modifier.
    Address sp;
    std::optional<Address> sp_when_signed;
    Address signed_at;
};

Story tell_unbalanced_signing(const Namer& namer, const UnbalancedSigning& found);

/// `jump` is null for a routine's entry.
Story tell_missing_pad(const Namer& namer, Address target, Address jump, std::string why);

struct LostVariantRegister {
    Address culprit;
    Address call;
    std::vector<Register> registers;
    bool is_sve_pcs = false;
};

Story tell_lost_variant_register(const Namer& namer, const LostVariantRegister& lost, const Instruction& culprit);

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
