#include "harness/routine/expression.hpp"

#include "harness/routine/numbers.hpp"
#include "support/format.hpp"
#include <algorithm>

namespace abide {
namespace {

char take_mark(std::string_view& rest, std::string_view marks) {
    rest = trimmed(rest);
    const char mark = rest.find_first_of(marks) == 0 ? rest.front() : '\0';
    rest.remove_prefix(mark != '\0' ? 1 : 0);
    return mark;
}

std::string_view take_name(std::string_view& rest) {
    rest = trimmed(rest);
    const std::string_view name = rest.substr(0, rest.find_first_of("+-*/%() "));
    rest.remove_prefix(name.size());
    return name;
}

void require_closing(std::string_view& rest) {
    if (take_mark(rest, ")") == '\0') {
        throw BadText("a bracket is not closed");
    }
}

Integer operate(char operation, Integer left, Integer right) {
    // Far above any count, and low enough that nothing overflows.
    constexpr Integer most = Integer{1} << 62;
    left = std::clamp(left, -most, most);
    right = std::clamp(right, -most, most);
    if (right == 0 && (operation == '/' || operation == '%')) {
        throw BadText("its count divides by zero");
    }
    switch (operation) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    default:
        return operation == '/' ? left / right : left % right;
    }
}

} // namespace

std::optional<std::size_t> find_parameter(const Prototype& prototype, std::string_view name) {
    for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
        if (!name.empty() && (prototype.parameters[index].name == name || std::to_string(index + 1) == name)) {
            return index;
        }
    }
    return std::nullopt;
}

Expression::Expression(std::string_view source, const Prototype& prototype) {
    parse_chain(source, prototype, true, 0);
    if (!trimmed(source).empty()) {
        throw BadText(text("\"{}\" does not belong in a count", trimmed(source)));
    }
}

void Expression::parse_chain(std::string_view& rest, const Prototype& prototype, bool of_products, unsigned depth) {
    char operation = '\0';
    do {
        of_products ? parse_chain(rest, prototype, false, depth) : parse_operand(rest, prototype, depth);
        if (operation != '\0') {
            items_.push_back({operation});
        }
    } while ((operation = take_mark(rest, of_products ? "+-" : "*/%")) != '\0');
}

void Expression::parse_operand(std::string_view& rest, const Prototype& prototype, unsigned depth) {
    constexpr unsigned deepest = 50;
    if (take_mark(rest, "(") != '\0') {
        if (depth == deepest) {
            throw BadText(text("its count has brackets more than {} deep", deepest));
        }
        parse_chain(rest, prototype, true, depth + 1);
        return require_closing(rest);
    }
    std::string_view name = take_name(rest);
    if (name.find_first_of("0123456789") == 0) {
        const TypeRef type = scalar_type(Type::Kind::integer, "a count", 4);
        items_.push_back({'0', static_cast<Integer>(parse_number(name, leaves_of(*type).front()))});
        return;
    }
    const bool is_length = name == "strlen" && take_mark(rest, "(") != '\0';
    if (is_length) {
        name = take_name(rest);
        require_closing(rest);
    }
    // `$2` is the second argument, for a declaration without names.
    const auto index = find_parameter(prototype, name.substr(name.starts_with('$') ? 1 : 0));
    if (!index || (is_length ? prototype.parameters[*index].type->kind != Type::Kind::pointer
                             : !prototype.parameters[*index].type->is_whole_number())) {
        throw BadText(name.empty() ? "a number or a name is missing from its count"
                                   : text("{} has no {} parameter \"{}\"", prototype.name,
                                          is_length ? "string" : "integer", name));
    }
    items_.push_back({is_length ? 's' : 'a', 0, *index, prototype.parameters[*index].type});
}

Integer Expression::evaluate(const Input& input) const {
    std::vector<Integer> stack;
    for (const Item& item : items_) {
        if (item.kind == 'a') {
            const Leaf leaf{item.type.get(), 0, static_cast<unsigned>(8 * item.type->size)};
            stack.push_back(integer_of(read_leaf(input.arguments[item.parameter], leaf), leaf));
        } else if (item.kind == 's') {
            const Buffer* string = input.buffer_at(false, item.parameter, 0);
            stack.push_back(string != nullptr ? std::ranges::find(string->bytes, std::byte{0}) - string->bytes.begin()
                                              : 0);
        } else if (item.kind == '0') {
            stack.push_back(item.number);
        } else {
            const Integer right = stack.back();
            stack.pop_back();
            stack.back() = operate(item.kind, stack.back(), right);
        }
    }
    return stack.back();
}

bool Expression::uses(std::size_t parameter) const {
    return std::ranges::any_of(items_,
                               [&](const Item& item) { return item.kind == 'a' && item.parameter == parameter; });
}

bool Expression::multiplies_arguments() const {
    return std::ranges::count(items_, 'a', &Item::kind) > 1 && std::ranges::count(items_, '*', &Item::kind) > 0;
}

} // namespace abide
