#pragma once

#include "harness/build.hpp"
#include "loader/image.hpp"

#include <algorithm>
#include <map>

namespace abide {

/// The functions of a linked program.
class LinkedFunctions {
public:
    explicit LinkedFunctions(const BuiltProgram& program) : image_(load_image(program.executable)) {
        for (const Symbol& symbol : image_->symbols().all()) {
            by_name_.emplace(symbol.name, &symbol);
        }
    }

    /// A name that the program lacks may be a shared library's function.
    [[nodiscard]] bool is_data(const std::string& name) const {
        const Symbol* symbol = find(name);
        return symbol != nullptr && !symbol->in_code;
    }
    /// Whether several files have a static one of that name, and none a global one.
    [[nodiscard]] bool is_ambiguous(const std::string& name) const {
        return by_name_.count(name) > 1 && find(name)->visibility == Visibility::local;
    }
    [[nodiscard]] std::optional<Prototype> prototype_of(const std::string& name) const {
        const Symbol* symbol = find(name);
        auto found = symbol != nullptr ? image_->debug_info().prototype_at(symbol->address, name) : std::nullopt;
        return found ? found : image_->debug_info().prototype_named(name, {});
    }

private:
    [[nodiscard]] const Symbol* find(const std::string& name) const {
        const auto [first, last] = by_name_.equal_range(name);
        const auto widest = std::max_element(first, last, [](const auto& one, const auto& other) {
            return one.second->visibility < other.second->visibility;
        });
        return widest != last ? widest->second : nullptr;
    }

    std::shared_ptr<const Image> image_;
    std::multimap<std::string_view, const Symbol*> by_name_;
};

} // namespace abide
