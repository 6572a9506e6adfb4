#pragma once

#include "emulator/machine.hpp"

namespace abide::linux_os {

/// Does the work of large calls to the shared C library's memcpy, memmove, memset and strlen on the host.
/// A call that would fault, or that touches a mapped file or shared memory, is left to the guest.
class BulkRoutines {
public:
    explicit BulkRoutines(Machine& machine) : machine_(&machine) {}

    /// Takes on those that the dynamic linker has bound by now.
    void look_for_more();

private:
    enum class Kind : std::uint8_t { copy, move, fill, measure };
    struct Routine {
        Kind kind;
        std::string_view name;
        std::vector<Address> slots; ///< Of the images that import it.
        Address exit;               ///< One of its `ret`s, once it has been taken on.
        std::int64_t gain = 0;      ///< So far, in bytes of work.
    };

    void take_on(Routine& routine, Address entry);
    Cpu::Verdict on_call(Routine& routine);
    /// Returns the bytes that it has dealt with.
    [[nodiscard]] std::uint64_t carry_out(Kind kind) const;
    [[nodiscard]] std::uint64_t plain_bytes(Address start, std::uint64_t size, Access access) const;

    Machine* machine_;
    std::array<Routine, 4> routines_{
        {{Kind::copy, "memcpy"}, {Kind::move, "memmove"}, {Kind::fill, "memset"}, {Kind::measure, "strlen"}}};
    bool knows_slots_ = false;
};

} // namespace abide::linux_os
