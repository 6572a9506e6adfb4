// Says why the assembler has refused a source that is not AArch64 assembly at all, or that was pasted from slides.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace abide {

struct DialectProblem {
    std::string cause;
    std::string advice;
};

/// `takes_semicolons` is for Apple's assembler, where `;` begins a comment.
std::optional<DialectProblem> diagnose_dialect(std::string_view source, std::string_view errors, bool takes_semicolons);

} // namespace abide
