#include "harness/routine/value_text.hpp"

#include "harness/routine/numbers.hpp"
#include "support/error.hpp"
#include "support/file.hpp"
#include <algorithm>
#include <map>

namespace abide {
namespace {

constexpr std::uint64_t largest_buffer = 64 * mebibyte;

Leaf whole_leaf(const Type& type, std::uint64_t bit_offset = 0, unsigned bit_size = 0) {
    return {&type, bit_offset, bit_size != 0 ? bit_size : static_cast<unsigned>(8 * type.size)};
}

/// The members of a record, or the elements of an array or a vector.
std::vector<Member> parts_of(const Type& type) {
    std::vector<Member> parts(type.members.begin(), type.kind == Type::Kind::overlay && !type.members.empty()
                                                        ? type.members.begin() + 1
                                                        : type.members.end());
    for (std::uint64_t offset = 0; !type.is_record() && offset < type.size; offset += type.element->size) {
        parts.push_back({"", type.element, 8 * offset});
    }
    return parts;
}

/// Where a value goes: into an argument, or into a buffer.
struct Holder {
    bool is_buffer;
    std::size_t index;
    std::string name;
};

/// For a buffer's index, the name of the buffer that it lies over and the distance in bytes.
using Overlaps = std::map<std::size_t, std::pair<std::string, std::int64_t>>;

std::int64_t parse_distance(std::string_view word) {
    const TypeRef type = scalar_type(Type::Kind::integer, "a distance", 4, true);
    return static_cast<std::int64_t>(integer_of(parse_number(trimmed(word), whole_leaf(*type)), whole_leaf(*type)));
}

class ValueParser {
public:
    ValueParser(Input& input, std::string_view word, Overlaps& overlaps)
        : input_(&input), rest_(word), overlaps_(&overlaps) {}

    void parse_argument(const Type& type, const Holder& holder) {
        const std::string_view start = trimmed(rest_);
        // Text may begin with an ampersand too, so a `char *` takes a symbol only as (&NAME).
        if (type.kind == Type::Kind::pointer && start.starts_with("(&") && start.ends_with(')')) {
            rest_ = start.substr(1, start.size() - 2);
            return parse_pointer(type, holder, 0);
        }
        const bool has_syntax = start == "null" || start == "NULL" || start.starts_with("out[") ||
                                start.starts_with("zero[") || start.find_first_of("\"[{") == 0;
        if (type.kind == Type::Kind::pointer && type.element->is_character && !has_syntax) {
            return add_string(add_buffer(type, holder, 0), std::string(rest_));
        }
        if (type.is_scalar() && type.kind != Type::Kind::pointer) {
            return write_leaf(bytes_of(holder), whole_leaf(type),
                              parse_number(start.empty() ? rest_ : start, whole_leaf(type)));
        }
        parse({"", TypeRef(TypeRef{}, &type)}, holder);
        if (type.kind == Type::Kind::pointer && trimmed(rest_).starts_with("over(")) {
            parse_overlap(holder);
        }
        if (!trimmed(rest_).empty()) {
            throw BadText(text("\"{}\" follows the value", trimmed(rest_)));
        }
    }

private:
    Bytes& bytes_of(const Holder& holder) {
        return holder.is_buffer ? input_->buffers[holder.index].bytes : input_->arguments[holder.index];
    }

    bool skip(std::string_view marks) {
        rest_ = rest_.substr(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        const bool found = rest_.find_first_of(marks) == 0;
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    std::string_view take_word() {
        skip("");
        const std::size_t quoted = rest_.starts_with('\'') ? rest_.find('\'', rest_.starts_with("'\\") ? 3 : 2) : 0;
        const std::string_view word = rest_.substr(0, rest_.find_first_of(",[]{} \t\r\n", quoted));
        rest_.remove_prefix(word.size());
        return word;
    }

    /// over(NAME, BYTES)
    void parse_overlap(const Holder& holder) {
        const Buffer* buffer = input_->buffer_at({false, holder.index, 0});
        const std::string_view inside = trimmed(rest_).substr(std::string_view("over(").size());
        const std::size_t comma = inside.find(',');
        if (buffer == nullptr || !inside.ends_with(')') || comma == std::string_view::npos) {
            throw BadText("write over(NAME, BYTES) after a buffer");
        }
        (*overlaps_)[input_->index_of(*buffer)] = {std::string(trimmed(inside.substr(0, comma))),
                                                   parse_distance(inside.substr(comma + 1, inside.size() - comma - 2))};
        rest_ = {};
    }

    std::string take_string() {
        std::string bytes;
        while (!rest_.starts_with('"')) {
            if (rest_.empty()) {
                throw BadText("a string has no closing quote");
            }
            bytes += take_character(rest_);
        }
        rest_.remove_prefix(1);
        return bytes;
    }

    /// After the opening bracket. Calls `each` for every item.
    void parse_list(const std::function<void(std::size_t)>& each) {
        for (std::size_t index = 0; !skip("]}"); ++index) {
            if (rest_.empty()) {
                throw BadText("a list has no closing bracket");
            }
            each(index);
            skip(",");
        }
    }

    void parse(const Member& place, const Holder& holder) {
        const Type& type = *place.type;
        if (constexpr unsigned deepest = 1000; type.kind == Type::Kind::pointer) {
            if (++depth_ > deepest) {
                throw BadText("pointers may lead 1,000 deep at most");
            }
            parse_pointer(type, holder, place.bit_offset / 8);
            --depth_;
            return;
        }
        if (type.is_scalar()) {
            const Leaf leaf = whole_leaf(type, place.bit_offset, place.bit_size);
            return write_leaf(bytes_of(holder), leaf, parse_number(take_word(), leaf));
        }
        if (type.kind == Type::Kind::array && type.element->size == 1 && skip("\"")) {
            const std::string string = take_string();
            if (string.size() > type.size) {
                throw BadText(text("{} does not fit a {}", quoted_string(string), type.name));
            }
            std::ranges::copy(std::as_bytes(std::span(string)), &bytes_of(holder)[place.bit_offset / 8]);
            return;
        }
        if (!skip("[{")) {
            throw BadText(text("a {} is written in braces, as {{1, 2}}", type.name));
        }
        const std::vector<Member> parts = parts_of(type);
        std::size_t count = 0;
        parse_list([&](std::size_t index) {
            if (skip(""); rest_.starts_with("...")) {
                take_word();
                count = parts.size(); // The rest stays zero.
                return;
            }
            if (count > index) {
                throw BadText("nothing can follow `...`");
            }
            if (count = index + 1; count > parts.size()) {
                throw BadText(text("a {} takes {}, and more are given", type.name, counted(parts.size(), "value")));
            }
            parse({"", type_of_part(type, parts[index]), place.bit_offset + parts[index].bit_offset,
                   parts[index].bit_size},
                  holder);
        });
        if (count != parts.size()) {
            throw BadText(text("a {} takes {}, not {}; end with `...` to leave the rest zero", type.name,
                               counted(parts.size(), "value"), count));
        }
    }

    /// A type's pointers are followed only a few levels down. So a linked structure goes on with the type that the
    /// same member had where it was first met.
    TypeRef type_of_part(const Type& record, const Member& part) {
        if (!record.is_record() || part.type->kind != Type::Kind::pointer) {
            return part.type;
        }
        return links_.try_emplace({record.name, part.name}, part.type).first->second;
    }

    Holder add_buffer(const Type& pointer, const Holder& holder, std::uint64_t offset) {
        const TypeRef element = element_of(pointer);
        const std::string name =
            holder.is_buffer || offset != 0
                ? text("{}.{}", holder.name.substr(0, holder.name.find('.')), input_->buffers.size())
                : holder.name;
        input_->buffers.push_back({name,
                                   element,
                                   {},
                                   element->is_const ? Direction::in : Direction::inout,
                                   element->alignment,
                                   false,
                                   {holder.is_buffer, holder.index, offset}});
        return {true, input_->buffers.size() - 1, name};
    }

    void add_string(const Holder& holder, const std::string& string) {
        Buffer& buffer = input_->buffers[holder.index];
        if (buffer.element->size != 1) {
            throw BadText(text("a string is no array of {}", buffer.element->name));
        }
        const auto bytes = std::as_bytes(std::span(string.c_str(), string.size() + 1));
        buffer.bytes.assign(bytes.begin(), bytes.end());
        buffer.is_string = true;
    }

    void resize(const Holder& holder, std::uint64_t count) {
        Buffer& buffer = input_->buffers[holder.index];
        if (count > largest_buffer / buffer.element->size) {
            throw BadText("a buffer may have 64 MiB at most");
        }
        buffer.bytes.resize(count * buffer.element->size);
    }

    void parse_pointer(const Type& type, const Holder& holder, std::uint64_t offset) {
        const std::string_view word = skip("") || rest_.starts_with('"') ? "" : take_word();
        if (word == "null" || word == "NULL" || word == "0") {
            return;
        }
        if (word.starts_with('&')) {
            input_->symbols.push_back(parse_symbol(word, type));
            input_->symbols.back().site = {holder.is_buffer, holder.index, offset};
            return;
        }
        if (type.element->function || type.element->name == "function") {
            throw BadText("a pointer to a function can only be null, or &NAME for a function in the files");
        }
        const Holder buffer = add_buffer(type, holder, offset);
        const TypeRef element = input_->buffers.back().element;
        if ((word == "out" || word == "zero") && skip("[")) {
            const TypeRef count = scalar_type(Type::Kind::integer, "a count", 4);
            resize(buffer, static_cast<std::uint64_t>(parse_number(take_word(), whole_leaf(*count))));
            input_->buffers.back().direction = word == "out" ? Direction::out : input_->buffers.back().direction;
            skip("]");
        } else if (word.empty() && skip("\"")) {
            add_string(buffer, take_string());
        } else if (word.empty() && rest_.starts_with('{') && element->is_record()) {
            resize(buffer, 1);
            parse({"", element}, buffer);
        } else if (word.empty() && skip("[{")) {
            parse_list([&](std::size_t index) {
                resize(buffer, index + 1);
                parse({"", element, 8 * index * element->size}, buffer);
            });
        } else {
            throw BadText(text("a {} takes [1, 2, 3], \"text\", out[COUNT], zero[COUNT] or null", type.name));
        }
    }

    Input* input_;
    std::string_view rest_;
    Overlaps* overlaps_;
    std::map<std::pair<std::string, std::string>, TypeRef> links_;
    unsigned depth_ = 0;
};

/// As in C, by its spelling. A number with L is a long, and what is no number a string.
Parameter variadic_parameter(std::string& word) {
    const bool is_long = word.size() > 1 && word.ends_with('L');
    for (const TypeRef& type :
         {scalar_type(Type::Kind::integer, "int", is_long ? 8 : 4, true),
          scalar_type(Type::Kind::integer, "long", 8, true), scalar_type(Type::Kind::floating, "double", 8)}) {
        try {
            const std::string digits = word.substr(0, word.size() - (is_long ? 1 : 0));
            parse_number(digits, whole_leaf(*type));
            word = digits;
            return {"", type};
        } catch (const BadText&) {
            continue;
        }
    }
    const bool holds_numbers = word.starts_with('[') || word.starts_with("out[");
    return {"", pointer_to(holds_numbers ? scalar_type(Type::Kind::integer, "int", 4, true)
                                         : scalar_type(Type::Kind::integer, "char", 1))};
}

std::string member_text(const Member& place, std::span<const std::byte> value, const PointerText& pointer_text) {
    const Type& type = *place.type;
    if (type.is_scalar()) {
        const Leaf leaf = whole_leaf(type, place.bit_offset, place.bit_size);
        const Bits bits = read_leaf(value, leaf);
        return type.kind == Type::Kind::pointer ? pointer_text(place.bit_offset / 8, {static_cast<std::uint64_t>(bits)})
                                                : number_text(bits, leaf);
    }
    Words parts;
    for (const Member& part : parts_of(type)) {
        parts.push_back(
            member_text({"", part.type, place.bit_offset + part.bit_offset, part.bit_size}, value, pointer_text));
    }
    return text("{{{}}}", join(parts, ", "));
}

PointerText pointers_in(const Input& input, bool is_inside_buffer, std::size_t holder) {
    return [&input, is_inside_buffer, holder](std::uint64_t offset, Address /*pointer*/) -> std::string {
        if (const SymbolPointer* symbol = input.symbol_at({is_inside_buffer, holder, offset})) {
            return symbol->index == 0 ? "&" + symbol->name : text("&{}{:+}", symbol->name, symbol->index);
        }
        const Buffer* buffer = input.buffer_at({is_inside_buffer, holder, offset});
        if (buffer == nullptr) {
            return "null";
        }
        std::string contents =
            buffer->direction == Direction::out
                ? text("out[{}]", buffer->count())
                : buffer_text(*buffer, buffer->bytes, pointers_in(input, true, input.index_of(*buffer)));
        if (const auto& overlap = buffer->overlap) {
            contents += text(" over({}, {})", input.buffers[overlap->other].name, overlap->distance);
        }
        return contents;
    };
}

} // namespace

SymbolPointer parse_symbol(std::string_view word, const Type& pointer) {
    const std::size_t sign = word.find_first_of("+-");
    const std::string_view name = trimmed(word.substr(1, sign - 1));
    if (name.empty()) {
        throw BadText("a symbol's name is missing after &");
    }
    return {std::string(name),
            sign == std::string_view::npos ? 0 : parse_distance(replaced(std::string(word.substr(sign)), " ", "")),
            pointer.element};
}

Input parse_input(Prototype& prototype, const Words& words) {
    const std::size_t needed = prototype.parameters.size();
    if (words.size() < needed || (words.size() > needed && !prototype.is_variadic)) {
        Words names;
        while (names.size() < needed) {
            names.push_back(prototype.name_of_parameter(names.size()));
        }
        throw Error(prototype.name,
                    text("takes {}{}, and {} given", prototype.is_variadic ? "at least " : "", counted(needed, "value"),
                         words.size() == 1 ? "1 is" : text("{} are", words.size())),
                    needed == 0 ? "give none" : text("after -- give {}, each as one word", prose_list(names)));
    }
    Input input;
    Overlaps overlaps;
    for (std::string word : words) {
        const std::size_t index = input.arguments.size();
        if (index >= needed) {
            prototype.parameters.push_back(variadic_parameter(word));
        }
        const Type& type = *prototype.parameters[index].type;
        input.arguments.emplace_back(type.size);
        try {
            ValueParser(input, word, overlaps).parse_argument(type, {false, index, prototype.name_of_parameter(index)});
        } catch (const BadText& bad) {
            throw Error(text("{} of {}", prototype.name_of_parameter(index), prototype.name), bad.what(),
                        "see \"Values\" in docs/routines.md");
        }
    }
    for (const auto& [index, overlap] : overlaps) {
        const auto other = std::ranges::find(input.buffers, overlap.first, &Buffer::name);
        if (other == input.buffers.end() || overlaps.contains(input.index_of(*other))) {
            throw Error(text("{} of {}", input.buffers[index].name, prototype.name),
                        text("cannot lie over \"{}\"", overlap.first),
                        "name another pointer parameter, whose buffer lies over none itself");
        }
        input.buffers[index].overlap = {input.index_of(*other), overlap.second};
    }
    return input;
}

Words input_text(const Prototype& prototype, const Input& input) {
    Words words;
    for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        const Type& type = *prototype.parameters[index].type;
        const std::string word = value_text(type, input.arguments[index], pointers_in(input, false, index));
        words.push_back(word.starts_with('&') && type.element->is_character ? text("({})", word) : word);
    }
    return words;
}

std::string value_text(const Type& type, std::span<const std::byte> value, const PointerText& pointer_text) {
    return member_text({"", TypeRef(TypeRef{}, &type)}, value, pointer_text);
}

std::string buffer_text(const Buffer& buffer, std::span<const std::byte> bytes, const PointerText& pointer_text) {
    // What follows the NUL in a buffer for output is the junk that it began with.
    const std::string_view characters = as_characters(bytes);
    const auto end = characters.find('\0');
    const bool ends_in_nul =
        end != std::string_view::npos && (end + 1 == characters.size() || buffer.direction == Direction::out);
    if ((buffer.is_string || buffer.element->is_character) && ends_in_nul) {
        return quoted_string(characters.substr(0, end));
    }
    if (buffer.is_string && characters.ends_with('\0')) {
        return quoted_string(characters.substr(0, characters.size() - 1));
    }
    Words elements;
    for (std::uint64_t offset = 0; offset < bytes.size(); offset += buffer.element->size) {
        elements.push_back(member_text({"", buffer.element, 8 * offset}, bytes, pointer_text));
    }
    return text("[{}]", join(elements, ", "));
}

} // namespace abide
