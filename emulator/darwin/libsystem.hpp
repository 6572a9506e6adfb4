#pragma once

// The table of what abide's libSystem has. The stubs in the guest, the text stub for the linker, the C headers and the
// list in the manual are all made from it.

#include "emulator/darwin/constants.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace abide::darwin {

class Process;

constexpr const char* libsystem_install_name = "/usr/lib/libSystem.B.dylib";

/// A function or a variable. arguments.hpp says how a C++ function becomes one.
struct Export {
    using AnyFunction = void (*)();

    std::string_view declaration;                     ///< In C.
    void (*adapter)(Process&, AnyFunction) = nullptr; ///< Null for a variable.
    AnyFunction function = nullptr;
    std::uint64_t failure_value = 0; ///< The result if it throws an errno.
    std::string_view identifier;
    bool is_unconfined = false; ///< A confined guest gets EACCES.
    bool returns_errno = false; ///< It returns the errno that it throws, or else 0.

    [[nodiscard]] std::string_view name() const { return identifier; }
    void call(Process& process) const { adapter(process, function); }
    [[nodiscard]] Export failing_with(std::uint64_t value) const { return with(&Export::failure_value, value); }
    [[nodiscard]] Export unconfined() const { return with(&Export::is_unconfined, true); }
    [[nodiscard]] Export returning_errno() const { return with(&Export::returns_errno, true); }

    template <typename T>
    [[nodiscard]] Export with(T Export::* member, T value) const {
        Export changed = *this;
        changed.*member = value;
        return changed;
    }
};

/// A part of a C header, and what it declares.
struct HeaderPart {
    std::string_view header; ///< Empty for what only compilers and dyld use.
    std::string_view definitions;
    std::vector<Constants> constants;
    std::vector<Export> exports;
    void (*initialize)(Process&) = nullptr; ///< Gives its variables their values.
};

struct LibSystem {
    std::vector<HeaderPart> parts;
    std::vector<const Export*> functions;
    std::vector<const Export*> variables;

    /// It must exist.
    [[nodiscard]] const Export& function(std::string_view name) const;
};

const LibSystem& libsystem();

/// The name that a C declaration declares.
std::string_view declared_name(std::string_view declaration);

} // namespace abide::darwin
