#pragma once

#include "harness/build.hpp"

#include <map>

namespace abide {

/// The names that some inputs define, as C spells them.
class Definitions {
public:
    /// `subject` names the inputs in an error.
    Definitions(std::vector<ObjectSummary> objects, Target target, std::string subject);

    [[nodiscard]] bool has(const std::string& name) const { return globals_.contains(name); }
    /// `static` ones too.
    [[nodiscard]] bool has_anywhere(const std::string& name) const { return has(name) || locals_.contains(name); }
    /// Throws an Error that suggests the near names.
    void require(const std::string& name) const;

    [[nodiscard]] Words all_global() const;
    /// The global symbol that makes the linker take the object with this name out of its archive. Empty for none.
    [[nodiscard]] std::string global_beside(const std::string& name) const;
    /// Whether the objects refer to a name that they lack and `others` have.
    [[nodiscard]] bool need_any_of(const Definitions& others) const;

private:
    [[nodiscard]] std::string spelt_in_c(const std::string& symbol) const;

    std::vector<ObjectSummary> objects_;
    Target target_;
    std::string subject_;
    // Each with its object.
    std::map<std::string, std::size_t> globals_;
    std::map<std::string, std::size_t> locals_;
};

/// With Apple's underscore.
std::string symbol_for(std::string_view name, Target target);

} // namespace abide
