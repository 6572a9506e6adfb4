#include "harness/grade/stated_value.hpp"

#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"

#include <algorithm>

namespace abide {
namespace {

/// The member of a node that points to another node.
std::size_t link_of(const Type* pointer) {
    const Type* node = pointer != nullptr && pointer->kind == Type::Kind::pointer ? pointer->element.get() : nullptr;
    for (std::size_t index = 0; node != nullptr && index < node->members.size(); ++index) {
        if (const Type& member = *node->members[index].type;
            member.kind == Type::Kind::pointer && member.element->size == node->size &&
            std::ranges::equal(member.element->members, node->members, {}, &Member::name, &Member::name)) {
            return index;
        }
    }
    throw Error("`list`", "needs a pointer to a struct that has a pointer to the next one",
                "for an array write [1, 2, 3]");
}

/// Each item holds a node's members apart from its link.
std::string linked_spelling(const LabValue& list, const Type* pointer) {
    const std::size_t link = link_of(pointer);
    const std::vector<Member>& members = pointer->element->members;
    std::string rest = "null";
    for (auto node = list.items.rbegin(); node != list.items.rend(); ++node) {
        const bool is_one_value = members.size() == 2 || node->kind != LabValue::Kind::list;
        Words parts;
        for (const LabValue& value : is_one_value ? std::span(&*node, 1) : std::span(node->items)) {
            const std::size_t member = parts.size() + (parts.size() >= link ? 1 : 0);
            parts.push_back(spelling_of(value, member < members.size() ? members[member].type.get() : nullptr));
        }
        parts.insert(parts.begin() + static_cast<std::ptrdiff_t>(std::min(link, parts.size())), rest);
        rest = text("{{{}}}", join(parts, ", "));
    }
    return rest;
}

/// "->next->next->next->next" is told as "->next (4 times)".
std::string shortened_path(const std::string& path) {
    const std::size_t first = path.find("->");
    const std::size_t second = path.find("->", first + 1);
    if (first == std::string::npos || second == std::string::npos) {
        return path;
    }
    const std::string step = path.substr(first, second - first);
    std::size_t count = 0;
    while (path.compare(first + count * step.size(), step.size(), step) == 0) {
        ++count;
    }
    return count < 4 ? path
                     : text("{} ({} times){}", path.substr(0, second), count, path.substr(first + count * step.size()));
}

class DeepComparison {
public:
    DeepComparison(const Input& expected, const Machine& machine, std::optional<double> tolerance)
        : input_(&expected), machine_(&machine), tolerance_(tolerance) {}

    /// The same bytes of the expected value and of the guest's, and where the expected one's pointers are listed.
    struct Sides {
        std::span<const std::byte> expected;
        std::span<const std::byte> found;
        bool is_buffer = false;
        std::size_t holder = 0;
    };

    [[nodiscard]] std::optional<Difference> compare(const std::string& path, const Member& place,
                                                    const Sides& sides) const {
        const Type& type = *place.type;
        if (type.is_scalar()) {
            const Leaf leaf{&type, place.bit_offset,
                            place.bit_size != 0 ? place.bit_size : static_cast<unsigned>(8 * type.size)};
            return type.kind == Type::Kind::pointer ? follow(path, leaf, sides) : compare_number(path, leaf, sides);
        }
        const std::size_t members =
            type.kind == Type::Kind::overlay ? std::min<std::size_t>(type.members.size(), 1) : type.members.size();
        for (const Member& member : std::span(type.members).first(members)) {
            const std::string name = path + (path.ends_with("->") ? "" : ".") + member.name;
            if (auto wrong =
                    compare(name, {"", member.type, place.bit_offset + member.bit_offset, member.bit_size}, sides)) {
                return wrong;
            }
        }
        return type.is_record() ? std::nullopt
                                : compare_elements(path, type.element, place.bit_offset / 8, type.size, sides);
    }

private:
    [[nodiscard]] std::optional<Difference> compare_elements(const std::string& path, const TypeRef& element,
                                                             std::uint64_t start, std::uint64_t size,
                                                             const Sides& sides) const {
        for (std::uint64_t offset = 0; offset < size; offset += element->size) {
            if (auto wrong =
                    compare(text("{}[{}]", path, offset / element->size), {"", element, 8 * (start + offset)}, sides)) {
                return wrong;
            }
        }
        return std::nullopt;
    }

    [[nodiscard]] std::optional<Difference> compare_number(const std::string& path, const Leaf& leaf,
                                                           const Sides& sides) const {
        const Bits found = read_leaf(sides.found, leaf);
        const Bits expected = read_leaf(sides.expected, leaf);
        if (found == expected ||
            (leaf.type->kind == Type::Kind::floating && are_close(found, expected, *leaf.type, tolerance_))) {
            return std::nullopt;
        }
        return Difference{shortened_path(path), number_text(found, leaf), number_text(expected, leaf)};
    }

    [[nodiscard]] std::optional<Difference> follow(const std::string& path, const Leaf& leaf,
                                                   const Sides& sides) const {
        const Address pointer = untagged({static_cast<std::uint64_t>(read_leaf(sides.found, leaf))});
        const Buffer* target = input_->buffer_at({sides.is_buffer, sides.holder, leaf.bit_offset / 8});
        if (target == nullptr) {
            return pointer ? std::optional(Difference{shortened_path(path), text("{}", pointer), "null"})
                           : std::nullopt;
        }
        // What lies below sp is gone with the routine's frame.
        const std::uint64_t size = target->bytes.size();
        const bool is_dead = machine_->stack.contains(pointer) && pointer < machine_->cpu.read_address(Register::sp);
        if (is_dead || machine_->memory.accessible(pointer, size, Access::read) != size) {
            const std::string found = is_dead ? "an address in the routine's own frame" : text("{}", pointer);
            return Difference{shortened_path(path), pointer ? found : "null",
                              text("a pointer to {}", counted(target->count(), target->element->name))};
        }
        const Sides inner{target->bytes, machine_->memory.bytes(pointer, size), true,
                          static_cast<std::size_t>(target - input_->buffers.data())};
        return target->count() == 1 && target->element->is_record()
                   ? compare(path + "->", {"", target->element}, inner)
                   : compare_elements(path, target->element, 0, size, inner);
    }

    const Input* input_;
    const Machine* machine_;
    std::optional<double> tolerance_;
};

AddressRange find_label(const StatedValue& value, const Machine& machine) {
    const Module& program = machine.modules.executable();
    const SymbolTable& symbols = program.image->symbols();
    const auto all = symbols.all();
    const auto label =
        std::ranges::find_if(all, [&](const Symbol& each) { return each.name == value.name && !each.in_code; });
    if (label == all.end()) {
        throw Error(value.name, "is not a label in the program's data", text("define `{}:` after `.data`", value.name));
    }
    const auto later = symbols.within({label->address + 1, label->address + value.type->size});
    const Address end = later.empty() ? label->section_end : later.front().address;
    const Address start = program.slid(label->address);
    if (end < label->address + value.type->size ||
        machine.memory.accessible(start, value.type->size, Access::write) != value.type->size) {
        throw Error(value.name, text("has no room for {} that can be changed", counted(value.type->size, "byte")),
                    text("put it in `.data` or `.bss`, with room for a {}", value.type->name));
    }
    return {start, start + value.type->size};
}

} // namespace

std::string spelling_of(const LabValue& value, const Type* type) {
    if (value.kind == LabValue::Kind::linked_list) {
        return linked_spelling(value, type);
    }
    const bool is_pointer = type != nullptr && type->kind == Type::Kind::pointer;
    if (value.kind != LabValue::Kind::list) {
        const bool is_text =
            type == nullptr || ((is_pointer || type->kind == Type::Kind::array) && type->element->is_character &&
                                (is_pointer || !value.text.starts_with('"')));
        return value.kind == LabValue::Kind::string && is_text ? quoted_string(value.text) : value.text;
    }
    Words items;
    for (const LabValue& item : value.items) {
        const bool is_member = type != nullptr && type->is_record() && items.size() < type->members.size();
        const Type* element = type != nullptr ? type->element.get() : nullptr;
        const bool fills = !is_pointer && item.text == "..." && &item == &value.items.back();
        items.push_back(fills ? item.text
                              : spelling_of(item, is_member ? type->members[items.size()].type.get() : element));
    }
    return is_pointer ? text("[{}]", join(items, ", ")) : text("{{{}}}", join(items, ", "));
}

StatedValue state_value(const std::string& name, const TypeRef& type, const LabValue& value) {
    Prototype holder{.name = "the test", .result = type, .parameters = {{name, type}}};
    return {name, type, parse_input(holder, {spelling_of(value, type.get())})};
}

std::optional<Difference> compare_stated(const StatedValue& expected, std::span<const std::byte> found,
                                         const Machine& machine, std::optional<double> tolerance) {
    return DeepComparison(expected.parsed, machine, tolerance)
        .compare(expected.name, {"", expected.type}, {expected.parsed.arguments.front(), found});
}

void set_labels(std::span<const StatedValue> values, Machine& machine) {
    for (const StatedValue& value : values) {
        machine.memory.write_bytes(find_label(value, machine).start, value.parsed.arguments.front());
    }
}

std::optional<Difference> compare_labels(std::span<const StatedValue> values, const Machine& machine,
                                         std::optional<double> tolerance) {
    for (const StatedValue& value : values) {
        const AddressRange place = find_label(value, machine);
        if (auto wrong = compare_stated(value, machine.memory.bytes(place.start, place.size()), machine, tolerance)) {
            return wrong;
        }
    }
    return std::nullopt;
}

} // namespace abide
