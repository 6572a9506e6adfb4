#pragma once

#include "emulator/debugger/registers.hpp"
#include "emulator/guest.hpp"

namespace abide::debugger {

/// Answers what a debugger asks about the target as a whole: its registers, its images and its files.
class Queries {
public:
    explicit Queries(Guest& guest) : guest_(&guest) {}

    /// Empty for a packet that it does not know. Throws std::system_error for a bad one.
    std::string answer(std::string_view packet);
    [[nodiscard]] const RegisterDescription& registers() const;

private:
    [[nodiscard]] std::string read_object(std::string_view request) const;
    std::string use_file(std::string_view request);

    Guest* guest_;
    mutable bool is_lldb_ = false;                         ///< Only LLDB asks about the host, and it does so first.
    mutable std::optional<RegisterDescription> registers_; ///< Made once the program has been loaded.
    std::map<std::uint64_t, std::unique_ptr<MappedFile>> files_;
    std::uint64_t last_file_ = 0;
};

} // namespace abide::debugger
