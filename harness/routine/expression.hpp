// Whole-number arithmetic over a call's arguments, for counts, strides and the ends of ranges.
#pragma once

#include "harness/routine/input.hpp"
#include "harness/toolchain.hpp"

namespace abide {

/// Numbers, integer arguments and members, strlen(NAME), min, max, abs and round_up, C's + - * / % << >> & ~ and
/// brackets.
class Expression {
public:
    /// Throws BadText.
    Expression(std::string_view source, const Prototype& prototype);

    /// `asker` is where the value or the pointer lies that the expression describes. A member of an array's element is
    /// taken from the element that holds the asker, or else from the first. Throws BadText after a division by zero.
    [[nodiscard]] Integer evaluate(const Input& input, const Site& asker = {}) const;
    [[nodiscard]] bool multiplies_arguments() const;

    /// A number or a string among the arguments.
    struct Operand {
        std::size_t parameter = 0;
        std::vector<std::uint64_t> pointers; ///< The offsets of those that lead there, each within its value.
        Leaf leaf{};
    };
    [[nodiscard]] std::vector<Operand> operands() const;

private:
    /// In postfix order.
    struct Item {
        char kind = '0'; ///< An operator or a function; 0 for a number, a for an argument, s for a string's length.
        Integer number = 0;
        Operand operand;
    };
    class Parser;

    std::vector<Item> items_;
};

/// By name, or by position from 1.
std::optional<std::size_t> find_parameter(const Prototype& prototype, std::string_view name);

/// Splits "ctx->rows[].size" into the parameter's name and the rest, ".rows[].size".
std::pair<std::string, std::string> split_path(std::string_view path);

/// At each comma that is outside all brackets.
Words split_list(std::string_view list);

} // namespace abide
