#pragma once

#include "emulator/guest.hpp"

namespace abide::debugger {

/// GDB's numbers: x0-x30, sp, pc, cpsr, v0-v31, fpsr and fpcr.
constexpr unsigned register_count = 68;
/// Throws EINVAL.
Register register_numbered(std::uint64_t number);
std::size_t size_of(Register reg);

/// Answers what a debugger asks about the target as a whole: its registers, its images and its files.
class Queries {
public:
    explicit Queries(Guest& guest) : guest_(&guest) {}

    /// Empty for a packet that it does not know. Throws std::system_error for a bad one.
    std::string answer(std::string_view packet);

private:
    [[nodiscard]] std::string read_object(std::string_view request) const;
    std::string use_file(std::string_view request);

    Guest* guest_;
    std::map<std::uint64_t, std::unique_ptr<MappedFile>> files_;
    std::uint64_t last_file_ = 0;
};

} // namespace abide::debugger
