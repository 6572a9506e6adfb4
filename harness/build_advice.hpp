#pragma once

// The toolchain's messages say what it refused. These say why, for the mistakes that people really make.

#include "loader/object_summary.hpp"

namespace abide {

std::string compile_advice(const Path& source, Target target, std::string_view errors);
std::string link_advice(std::span<const ObjectSummary> objects, Target target, std::string_view errors);

/// LLD links some things that Apple's linker refuses or warns of, and that then crash. Throws an Error for those.
void require_fit_for_macos(std::span<const ObjectSummary> objects, const Path& linked, const std::string& subject);

/// For a symbol, as the linker spells it, that is there but local or spelt for the other platform.
std::optional<std::string> advice_for_symbol(std::span<const ObjectSummary> objects, Target target,
                                             const std::string& wanted);

bool any_object_has(std::span<const ObjectSummary> objects, std::vector<std::string> ObjectSummary::* list,
                    std::string_view name);

} // namespace abide
