// asm-clobber: what a statement of inline assembly changes, against what it declares.
//
// abide parses no C, so both come from the compiler. Its assembly output has each statement between two comments, which
// get labels here, and the object that is built from that shows what the statement does. A dump of the compiler's last
// pass lists the same statements in the same order, each with the registers of its outputs and its clobbers.
#pragma once

#include "abi_checks/static/check_view.hpp"
#include "harness/toolchain.hpp"

namespace abide {

class InlineAssembly {
public:
    InlineAssembly(Toolchain toolchain, Words flags, Path folder)
        : toolchain_(std::move(toolchain)), flags_(std::move(flags)), folder_(std::move(folder)) {}

    /// An object of the C or C++ source with its statements labelled. Nothing if it has none.
    /// Throws a ToolFailure if the compiler's dump does not match its output.
    std::optional<Path> marked_object(const Path& source);
    /// For a view that holds all those objects.
    [[nodiscard]] std::vector<ViewCheckOptions::KnownBreak> check(const Routines& routines) const;

private:
    Toolchain toolchain_;
    Words flags_;
    Path folder_;
    std::vector<RegisterSet> declared_; ///< For each statement, by its number. sp stands for the flags.
};

} // namespace abide
