// The part of DebugInfo that reads functions' types.

#include "loader/debug_info.hpp"
#include "loader/dwarf_entry.hpp"
#include "loader/scalable_types.hpp"
#include "support/format.hpp"

#include <algorithm>
#include <bit>

namespace abide {
namespace {

using Kind = Type::Kind;

class TypeReader {
public:
    explicit TypeReader(KnownTypes& known) : known_(&known) {}

    std::optional<Prototype> prototype(const DwarfEntry& function, std::string_view name) {
        // `int f();` says nothing of the parameters, and another convention puts them elsewhere.
        Dwarf_Die unit;
        const auto language =
            dwarf_diecu(function.die(), &unit, nullptr, nullptr) != nullptr ? dwarf_srclang(&unit) : 0;
        const bool is_cxx =
            language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
        if (!(function.has(DW_AT_prototyped) || is_cxx) || function.number(DW_AT_calling_convention) > DW_CC_normal) {
            return std::nullopt;
        }
        Prototype found{std::string(name), type_of(function)};
        for (const DwarfEntry& child : function.children()) {
            if (child.tag() == DW_TAG_formal_parameter) {
                found.parameters.push_back({std::string(child.string(DW_AT_name)), type_of(child)});
            }
            found.is_variadic = found.is_variadic || child.tag() == DW_TAG_unspecified_parameters;
        }
        found.parameters.shrink_to_fit();
        found.named_count = found.parameters.size();
        return found;
    }

private:
    TypeRef type_of(const DwarfEntry& owner) {
        constexpr unsigned deepest = 40;
        constexpr unsigned most = 20'000;
        const auto entry = owner.reference(DW_AT_type);
        if (!entry) {
            static const TypeRef nothing = scalar_type(Kind::nothing, "void", 0);
            return nothing;
        }
        if (depth_ == deepest || ++count_ > most) {
            ++cuts_;
            return scalar_type(Kind::opaque, "?", 0);
        }
        const KnownTypes::key_type key(entry->die()->addr, pointer_depth_);
        if (const auto known = known_->find(key); known != known_->end() && count_ + known->second.second <= most) {
            count_ += known->second.second;
            return known->second.first;
        }
        const unsigned count_before = count_;
        const unsigned cuts_before = cuts_;
        ++depth_;
        TypeRef type = std::make_shared<Type>(read(*entry));
        --depth_;
        if (cuts_ == cuts_before) {
            known_->try_emplace(key, type, count_ - count_before);
        }
        return type;
    }

    Type read(const DwarfEntry& entry) {
        if (auto scalable = built_in_scalable_type(entry.string(DW_AT_name))) {
            return std::move(*scalable);
        }
        switch (entry.tag()) {
        case DW_TAG_base_type:
            return base_type(entry);
        case DW_TAG_enumeration_type: {
            Type type = entry.has(DW_AT_type) ? *type_of(entry)
                                              : *scalar_type(Kind::integer, "", entry.number(DW_AT_byte_size), true);
            type.name = text("enum {}", entry.string(DW_AT_name));
            return type;
        }
        case DW_TAG_pointer_type:
        case DW_TAG_reference_type:
        case DW_TAG_rvalue_reference_type:
            return pointer(entry);
        case DW_TAG_typedef:
        case DW_TAG_const_type:
        case DW_TAG_volatile_type:
        case DW_TAG_restrict_type:
            return renamed(entry);
        case DW_TAG_array_type:
            return array(entry);
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type:
            return record(entry);
        case DW_TAG_subroutine_type: {
            auto function = prototype(entry, "");
            return {.kind = Kind::opaque,
                    .name = "function",
                    .function = function ? std::make_shared<Prototype>(std::move(*function)) : nullptr};
        }
        default:
            return {.kind = Kind::opaque, .name = "?"};
        }
    }

    static Type base_type(const DwarfEntry& entry) {
        const std::string name(entry.string(DW_AT_name));
        const std::uint64_t size = entry.number(DW_AT_byte_size);
        const Dwarf_Word encoding = entry.number(DW_AT_encoding);
        if (!std::has_single_bit(size) || size > (encoding == DW_ATE_complex_float ? 32 : 16) ||
            name.starts_with("_BitInt")) {
            return {.kind = Kind::opaque, .name = name};
        }
        if (name == "__bf16") {
            return *bfloat_type(name);
        }
        switch (encoding) {
        case DW_ATE_boolean:
            return *scalar_type(Kind::boolean, name, size);
        case DW_ATE_float:
            return *scalar_type(size > 1 ? Kind::floating : Kind::opaque, name, size);
        case DW_ATE_complex_float: {
            const TypeRef part = scalar_type(Kind::floating, name, std::max<std::uint64_t>(size / 2, 2));
            return {.kind = Kind::structure,
                    .name = name,
                    .size = 2 * part->size,
                    .alignment = part->size,
                    .members = {{"real", part, 0}, {"imaginary", part, 8 * part->size}}};
        }
        default:
            return *scalar_type(encoding < DW_ATE_lo_user ? Kind::integer : Kind::opaque, name, size,
                                encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
        }
    }

    /// Pointers are followed a few levels deep, so that a list's type ends.
    Type pointer(const DwarfEntry& entry) {
        constexpr unsigned most_levels = 4;
        const bool follows = pointer_depth_++ < most_levels;
        static const TypeRef not_followed = scalar_type(Kind::opaque, "void", 0);
        const TypeRef element = follows ? type_of(entry) : not_followed;
        --pointer_depth_;
        return *pointer_to(element);
    }

    Type renamed(const DwarfEntry& entry) {
        Type type = *type_of(entry);
        if (entry.tag() == DW_TAG_typedef) {
            type.name = entry.string(DW_AT_name);
        } else if (entry.tag() == DW_TAG_const_type) {
            type.name = type.kind == Kind::pointer ? type.name : "const " + type.name;
            type.is_const = true;
        }
        return type;
    }

    Type array(const DwarfEntry& entry) {
        constexpr std::uint64_t largest = 1U << 28;
        TypeRef element = type_of(entry);
        const auto ranges = entry.children();
        for (auto range = ranges.rbegin(); range != ranges.rend(); ++range) {
            const std::uint64_t count =
                range->has(DW_AT_upper_bound) ? range->number(DW_AT_upper_bound) + 1 : range->number(DW_AT_count);
            const bool is_known = element->kind != Kind::opaque && count <= largest && count * element->size <= largest;
            element = std::make_shared<Type>(Type{.kind = is_known ? Kind::array : Kind::opaque,
                                                  .name = text("{}[{}]", element->name, count),
                                                  .size = is_known ? count * element->size : 0,
                                                  .alignment = element->alignment,
                                                  .declared_alignment = element->declared_alignment,
                                                  .is_const = element->is_const,
                                                  .element = element});
        }
        Type type = *element;
        if (entry.has(DW_AT_GNU_vector) && type.kind == Kind::array) {
            // Compilers do not agree on how to pass a vector of less than eight bytes.
            type.kind = type.size >= 8 && std::has_single_bit(type.size) ? Kind::vector : Kind::opaque;
            type.alignment = std::min<std::uint64_t>(std::bit_ceil(type.size), 16);
        }
        return type;
    }

    static std::uint64_t bit_offset_of(const DwarfEntry& member, const Type& type) {
        const std::uint64_t start =
            8 * member.number(DW_AT_data_member_location) + member.number(DW_AT_data_bit_offset);
        // Before DWARF 5 a bit-field is counted from the top of its unit.
        const std::uint64_t unit = 8 * (member.has(DW_AT_byte_size) ? member.number(DW_AT_byte_size) : type.size);
        return member.has(DW_AT_bit_offset)
                   ? start + unit - member.number(DW_AT_bit_offset) - member.number(DW_AT_bit_size)
                   : start;
    }

    Type record(const DwarfEntry& entry) {
        // GCC makes a tuple of SVE's vectors a structure with one member.
        if (auto tuple = scalable_type_named(entry.string(DW_AT_name));
            tuple && entry.children().size() == 1 && entry.children().front().string(DW_AT_name) == "__val") {
            return std::move(*tuple);
        }
        const bool is_union = entry.tag() == DW_TAG_union_type;
        Type type{.kind = is_union ? Kind::overlay : Kind::structure,
                  .name = text("{} {}", is_union ? "union" : "struct", entry.string(DW_AT_name)),
                  .size = entry.number(DW_AT_byte_size)};
        bool is_plain = !entry.has(DW_AT_declaration) && type.size <= gibibyte;
        for (const DwarfEntry& child : entry.children()) {
            // A C++ class with a constructor or a base may have to be passed by address.
            is_plain = is_plain && child.tag() != DW_TAG_subprogram && child.tag() != DW_TAG_inheritance;
            if (child.tag() == DW_TAG_member && !child.has(DW_AT_declaration) && is_plain) {
                is_plain = add_member(type, child);
            }
        }
        type.declared_alignment = std::max(type.declared_alignment, std::bit_floor(entry.number(DW_AT_alignment)));
        // Only a packed one has a size that is no multiple of its alignment, or a member out of line.
        const bool is_packed =
            type.size % type.alignment != 0 || std::ranges::any_of(type.members, [](const Member& member) {
                return member.bit_size == 0 && member.bit_offset % (8 * member.type->alignment) != 0;
            });
        type.alignment = is_packed ? 1 : type.alignment;
        return is_plain ? type : Type{.kind = Kind::opaque, .name = type.name};
    }

    bool add_member(Type& record, const DwarfEntry& entry) {
        const TypeRef type = type_of(entry);
        const Member& member =
            record.members.emplace_back(Member{std::string(entry.string(DW_AT_name)), type, bit_offset_of(entry, *type),
                                               static_cast<unsigned>(entry.number(DW_AT_bit_size))});
        record.alignment = std::max({record.alignment, type->alignment, type->declared_alignment,
                                     std::bit_floor(entry.number(DW_AT_alignment))});
        const std::uint64_t bits = member.bit_size != 0 ? member.bit_size : 8 * type->size;
        return type->kind != Kind::opaque && member.bit_size <= 8 * type->size &&
               (member.bit_size == 0 || type->is_whole_number()) && member.bit_offset <= 8 * record.size &&
               bits <= 8 * record.size - member.bit_offset && record.alignment <= page_size;
    }

    KnownTypes* known_;
    unsigned depth_ = 0;
    unsigned pointer_depth_ = 0;
    unsigned count_ = 0;
    unsigned cuts_ = 0; ///< The parts that were left out for lying too deep, or for being too many.
};

std::string_view symbol_of(const DwarfEntry& entry) {
    return entry.string(entry.has(DW_AT_linkage_name) ? DW_AT_linkage_name : DW_AT_name);
}

/// GCC describes a library function that it calls by itself, such as memcpy or an outlined atomic, with no parameters
/// and at no line of the source.
bool is_implicit_declaration(const DwarfEntry& entry) {
    return entry.string(DW_AT_name).starts_with("__builtin_") ||
           (entry.has(DW_AT_declaration) && entry.number(DW_AT_decl_line) == 0 && !entry.has(DW_AT_prototyped));
}

/// Those of a unit that a compiler made, with the contents of its namespaces.
std::vector<DwarfEntry> external_entries(const std::optional<DwarfEntry>& scope) {
    std::vector<DwarfEntry> entries;
    if (!scope || scope->number(DW_AT_language) == DW_LANG_Mips_Assembler) {
        return entries;
    }
    // With -g1 a C++ function has no types, and so seems to take and return nothing.
    std::vector<DwarfEntry> waiting = scope->children();
    const bool has_types = std::ranges::any_of(waiting, [](const DwarfEntry& entry) {
        return entry.has(DW_AT_byte_size) || entry.has(DW_AT_type) || entry.has(DW_AT_prototyped);
    });
    while (has_types && !waiting.empty()) {
        const DwarfEntry entry = waiting.back();
        waiting.pop_back();
        if (entry.tag() == DW_TAG_namespace) {
            std::ranges::copy(entry.children(), std::back_inserter(waiting));
        } else if (dwarf_hasattr(entry.die(), DW_AT_external) != 0 && !is_implicit_declaration(entry)) {
            entries.push_back(entry);
        }
    }
    return entries;
}

} // namespace

void DebugInfo::index_functions() const {
    for (const Unit& unit : roots_) {
        for (const DwarfEntry& entry : external_entries(DwarfEntry::at(unit.dwarf, unit.offset))) {
            if (entry.tag() == DW_TAG_subprogram) {
                functions_.emplace(symbol_of(entry), std::pair(&unit, dwarf_dieoffset(entry.die())));
            }
        }
    }
    release_entries();
}

std::optional<Prototype> DebugInfo::prototype_named(std::string_view name, Address user) const {
    if (!std::exchange(are_functions_indexed_, true)) {
        index_functions();
    }
    const UnitRange* piece = unit_at(user);
    const auto [first, last] = functions_.equal_range(name);
    const auto own = std::find_if(
        first, last, [&](const auto& each) { return piece != nullptr && each.second.first == &unit_of(*piece); });
    if (first == last) {
        return std::nullopt;
    }
    const auto [unit, offset] = (own != last ? own : first)->second;
    const auto entry = DwarfEntry::at(unit->dwarf, offset);
    return entry ? TypeReader(types_).prototype(*entry, name) : std::nullopt;
}

std::optional<Prototype> DebugInfo::prototype_at(Address entry, std::string_view name) const {
    const auto function = function_at(entry);
    if (!function || symbol_of(*function) != name || !function->has(DW_AT_prototyped)) {
        return std::nullopt;
    }
    return TypeReader(types_).prototype(function->reference(DW_AT_abstract_origin).value_or(*function), name);
}

std::vector<Prototype> DebugInfo::defined_prototypes() const {
    std::vector<Prototype> prototypes;
    for (const Unit& unit : roots_) {
        for (const DwarfEntry& entry : external_entries(DwarfEntry::at(unit.dwarf, unit.offset))) {
            std::optional<DwarfEntry> function = entry;
            while (function && entry.tag() == DW_TAG_variable && function->tag() != DW_TAG_subroutine_type) {
                function = function->reference(DW_AT_type);
            }
            if (auto found = function && !entry.has(DW_AT_declaration)
                                 ? TypeReader(types_).prototype(*function, symbol_of(entry))
                                 : std::nullopt) {
                prototypes.push_back(std::move(*found));
            }
        }
    }
    return prototypes;
}

} // namespace abide
