#pragma once

#include "harness/routine/input.hpp"

namespace abide {

/// A count of elements: whole numbers, the names of integer arguments, strlen(NAME), + - * / % and brackets.
class Expression {
public:
    /// Throws BadText.
    Expression(std::string_view source, const Prototype& prototype);

    /// Throws BadText after a division by zero.
    [[nodiscard]] Integer evaluate(const Input& input) const;
    [[nodiscard]] bool uses(std::size_t parameter) const;
    [[nodiscard]] bool multiplies_arguments() const;

private:
    /// In postfix order.
    struct Item {
        char kind = '0'; ///< An operator; 0 for a number, a for an argument, s for a string's length.
        Integer number = 0;
        std::size_t parameter = 0;
        TypeRef type;
    };

    void parse_chain(std::string_view& rest, const Prototype& prototype, bool of_products, unsigned depth);
    void parse_operand(std::string_view& rest, const Prototype& prototype, unsigned depth);

    std::vector<Item> items_;
};

/// By name, or by position from 1.
std::optional<std::size_t> find_parameter(const Prototype& prototype, std::string_view name);

} // namespace abide
