#include "harness/routine/expression.hpp"

#include "harness/routine/numbers.hpp"
#include "support/format.hpp"
#include <algorithm>

namespace abide {
namespace {

/// The binary operators, those that bind least first. Each is known by its first character.
const std::array<Words, 4> operator_levels{Words{"&"}, {"<<", ">>"}, {"+", "-"}, {"*", "/", "%"}};

Integer operate(char operation, Integer left, Integer right) {
    // Far above any count, and low enough that nothing overflows.
    constexpr int most_bits = 63;
    constexpr Integer most = Integer{1} << most_bits;
    left = std::clamp(left, -most, most);
    right = std::clamp(right, -most, most);
    if (right == 0 && (operation == '/' || operation == '%' || operation == 'r')) {
        throw BadText("its count divides by zero");
    }
    const auto places = static_cast<int>(std::clamp<Integer>(right, 0, most_bits));
    switch (operation) {
    case '+':
        return left + right;
    case '-':
        return left - right;
    case '*':
        return left * right;
    case '&':
        return left & right;
    case '<':
        return left << places;
    case '>':
        return left >> places;
    case 'm':
        return std::min(left, right);
    case 'M':
        return std::max(left, right);
    case 'r':
        return left + (right - left % right) % right;
    default:
        return operation == '/' ? left / right : left % right;
    }
}

/// The offset of the buffer's element that holds the asker, or a pointer that leads to it.
std::uint64_t element_of_asker(const Input& input, const Buffer& buffer, Site asker) {
    for (; asker.is_inside_buffer; asker = input.buffers[asker.holder].site) {
        if (asker.holder == input.index_of(buffer)) {
            return asker.offset - asker.offset % buffer.element->size;
        }
    }
    return 0;
}

/// What lies behind a null pointer, or in an empty buffer, counts as 0.
Integer value_of_operand(const Expression::Operand& operand, bool is_length, const Input& input, const Site& asker) {
    Site site{false, operand.parameter, 0};
    for (const std::uint64_t offset : operand.pointers) {
        const Buffer* buffer = input.buffer_at({site.is_inside_buffer, site.holder, site.offset + offset});
        if (buffer == nullptr || buffer->bytes.empty()) {
            return 0;
        }
        site = {true, input.index_of(*buffer), element_of_asker(input, *buffer, asker)};
    }
    if (!is_length) {
        return integer_of(read_leaf(input.bytes_at(site), operand.leaf), operand.leaf);
    }
    site.offset += operand.leaf.bit_offset / 8;
    const Buffer* string = input.buffer_at(site);
    return string != nullptr ? std::ranges::find(string->bytes, std::byte{0}) - string->bytes.begin() : 0;
}

/// Follows a path such as ".rows.size" from a value of the type.
bool follow_path(const Type& type, std::string_view path, Expression::Operand& operand) {
    const std::vector<Leaf> leaves = leaves_of(type);
    const Words paths = paths_of_leaves(type);
    for (std::size_t index = 0; index < leaves.size(); ++index) {
        if (paths[index] == path) {
            operand.leaf = leaves[index];
            return true;
        }
        const std::string_view rest = path.starts_with(paths[index]) ? path.substr(paths[index].size()) : "";
        if (leaves[index].type->kind == Type::Kind::pointer && (rest.starts_with('.') || rest.starts_with("[]"))) {
            operand.pointers.push_back(leaves[index].bit_offset / 8);
            return follow_path(*leaves[index].type->element, rest.substr(rest.starts_with("[]") ? 2 : 0), operand);
        }
    }
    return false;
}

} // namespace

class Expression::Parser {
public:
    Parser(std::string_view source, const Prototype& prototype, std::vector<Item>& items)
        : rest_(source), prototype_(&prototype), items_(&items) {}

    void parse_all() {
        parse_level(0);
        if (!trimmed(rest_).empty()) {
            throw BadText(text("\"{}\" does not belong in a count", trimmed(rest_)));
        }
    }

private:
    bool take(std::string_view mark) {
        rest_ = trimmed(rest_);
        const bool found = rest_.starts_with(mark);
        rest_.remove_prefix(found ? mark.size() : 0);
        return found;
    }

    std::string_view take_name() {
        rest_ = trimmed(rest_);
        const std::string_view name = rest_.substr(0, rest_.find_first_of("+-*/%()<>&~, \t"));
        rest_.remove_prefix(name.size());
        return name;
    }

    void require_closing() {
        if (!take(")")) {
            throw BadText("a bracket is not closed");
        }
    }

    void parse_level(std::size_t level) {
        if (level == operator_levels.size()) {
            constexpr unsigned deepest = 50;
            if (++depth_ > deepest) {
                throw BadText(text("its count has brackets more than {} deep", deepest));
            }
            parse_operand();
            --depth_;
            return;
        }
        const Words& marks = operator_levels.at(level);
        const auto take_mark = [&] {
            return std::ranges::find_if(marks, [&](const auto& mark) { return take(mark); });
        };
        parse_level(level + 1);
        for (auto mark = take_mark(); mark != marks.end(); mark = take_mark()) {
            parse_level(level + 1);
            items_->push_back({mark->front()});
        }
    }

    void parse_operand() {
        if (take("(")) {
            parse_level(0);
            return require_closing();
        }
        if (const bool inverts = take("~"); inverts || take("-")) {
            items_->push_back({'0', inverts ? -1 : 0});
            parse_level(operator_levels.size());
            return items_->push_back({'-'});
        }
        const std::string_view name = take_name();
        if (name.find_first_of("0123456789") == 0) {
            const TypeRef type = scalar_type(Type::Kind::integer, "a count", 8);
            return items_->push_back({'0', static_cast<Integer>(parse_number(name, leaves_of(*type).front()))});
        }
        take("(") ? parse_call(name) : add_argument(name, false);
    }

    void parse_call(std::string_view name) {
        if (name == "strlen") {
            add_argument(take_name(), true);
        } else if (name == "abs") {
            parse_level(0);
            items_->push_back({'|'});
        } else if (name == "min" || name == "max" || name == "round_up") {
            parse_level(0);
            if (!take(",")) {
                throw BadText(text("{} takes two numbers", name));
            }
            parse_level(0);
            items_->push_back({name == "max" ? 'M' : name.front()});
        } else {
            throw BadText(text("{} is none of strlen, abs, min, max and round_up", name));
        }
        require_closing();
    }

    void add_argument(std::string_view name, bool is_length) {
        // `$2` is the second argument, for a declaration without names.
        const auto [parameter, path] = split_path(name.substr(name.starts_with('$') ? 1 : 0));
        const auto index = find_parameter(*prototype_, parameter);
        Operand operand{index.value_or(0)};
        if (!index || !follow_path(*prototype_->parameters[*index].type, path, operand) ||
            (is_length ? operand.leaf.type->kind != Type::Kind::pointer : !operand.leaf.type->is_whole_number())) {
            throw BadText(name.empty() ? "a number or a name is missing from its count"
                                       : text("{} has no {} parameter \"{}\"", prototype_->name,
                                              is_length ? "string" : "integer", name));
        }
        items_->push_back({is_length ? 's' : 'a', 0, operand});
    }

    std::string_view rest_;
    const Prototype* prototype_;
    std::vector<Item>* items_;
    unsigned depth_ = 0;
};

std::optional<std::size_t> find_parameter(const Prototype& prototype, std::string_view name) {
    for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
        if (!name.empty() && (prototype.parameters[index].name == name || std::to_string(index + 1) == name)) {
            return index;
        }
    }
    return std::nullopt;
}

std::pair<std::string, std::string> split_path(std::string_view path) {
    const std::string dotted = replaced(std::string(path), "->", ".");
    const std::size_t end = std::min(dotted.find_first_of(".["), dotted.size());
    return {dotted.substr(0, end), dotted.substr(end)};
}

Words split_list(std::string_view list) {
    Words items(1);
    int depth = 0;
    for (const char letter : list) {
        depth += (letter == '(' || letter == '[' ? 1 : 0) - (letter == ')' || letter == ']' ? 1 : 0);
        if (letter == ',' && depth == 0) {
            items.emplace_back();
        } else {
            items.back() += letter;
        }
    }
    for (std::string& item : items) {
        item = std::string(trimmed(item));
    }
    return items;
}

Expression::Expression(std::string_view source, const Prototype& prototype) {
    const std::string dotted = replaced(std::string(source), "->", ".");
    Parser(dotted, prototype, items_).parse_all();
}

Integer Expression::evaluate(const Input& input, const Site& asker) const {
    if (items_.size() == 1 && items_.front().kind == '0') {
        return items_.front().number;
    }
    std::vector<Integer> stack;
    stack.reserve(items_.size());
    for (const Item& item : items_) {
        if (item.kind == 'a' || item.kind == 's') {
            stack.push_back(value_of_operand(item.operand, item.kind == 's', input, asker));
        } else if (item.kind == '0') {
            stack.push_back(item.number);
        } else if (item.kind == '|') {
            stack.back() = std::max(stack.back(), operate('-', 0, stack.back()));
        } else {
            const Integer right = stack.back();
            stack.pop_back();
            stack.back() = operate(item.kind, stack.back(), right);
        }
    }
    return stack.back();
}

std::vector<Expression::Operand> Expression::operands() const {
    std::vector<Operand> all;
    for (const Item& item : items_) {
        if (item.kind == 'a' || item.kind == 's') {
            all.push_back(item.operand);
        }
    }
    return all;
}

bool Expression::multiplies_arguments() const {
    return std::ranges::count(items_, 'a', &Item::kind) > 1 && std::ranges::count(items_, '*', &Item::kind) > 0;
}

} // namespace abide
