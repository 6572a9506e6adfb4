#include "abi_checks/placement/placement.hpp"

#include "support/format.hpp"

namespace abide {
namespace {

constexpr unsigned argument_registers = 8;
constexpr std::uint64_t word_size = 8;
constexpr std::uint64_t largest_in_registers = 16;

std::uint64_t rounded_up(std::uint64_t size, std::uint64_t step) {
    return Address{size}.rounded_up(step).value;
}

/// The members of a homogeneous aggregate, or a lone float or short vector. Short vectors of one size count as the
/// same.
struct Homogeneous {
    Type::Kind kind = Type::Kind::nothing;
    std::uint64_t size = 0;
    std::uint64_t count = 0;
};

/// A record with no members, whatever its size, or with none but such records and arrays of them.
bool is_empty(const Type& type) {
    if (type.kind == Type::Kind::array) {
        return is_empty(*type.element);
    }
    return type.is_record() &&
           std::ranges::all_of(type.members, [](const Member& member) { return is_empty(*member.type); });
}

std::optional<Homogeneous> members_of(const Type& type) {
    if (type.kind == Type::Kind::floating || (type.kind == Type::Kind::vector && type.size <= largest_in_registers)) {
        return Homogeneous{type.kind, type.size, 1};
    }
    if (type.kind == Type::Kind::array) {
        auto members = type.size != 0 ? members_of(*type.element) : std::nullopt;
        return members ? std::optional(Homogeneous{members->kind, members->size,
                                                   members->count * (type.size / type.element->size)})
                       : std::nullopt;
    }
    Homogeneous all;
    for (const Member& member : type.members) {
        if (is_empty(*member.type)) {
            continue;
        }
        const auto part = members_of(*member.type);
        if (!part || (all.count != 0 && (part->kind != all.kind || part->size != all.size))) {
            return std::nullopt;
        }
        all = {part->kind, part->size,
               type.kind == Type::Kind::overlay ? std::max(all.count, part->count) : all.count + part->count};
    }
    return all.count != 0 && all.count * all.size == type.size ? std::optional(all) : std::nullopt;
}

std::optional<Homogeneous> for_vector_registers(const Type& type) {
    constexpr std::uint64_t most_members = 4;
    const auto members = members_of(type);
    return members && members->count <= most_members && !type.is_never_homogeneous ? members : std::nullopt;
}

/// Older compilers keep a record with a __bf16 member out of the vector registers.
bool may_be_homogeneous_or_not(const Type& type) {
    const auto members = type.is_record() && !type.is_probed ? for_vector_registers(type) : std::nullopt;
    return members && members->kind == Type::Kind::floating &&
           std::ranges::any_of(leaves_of(type), [](const Leaf& leaf) { return leaf.type->is_bfloat; });
}

class Allocator {
public:
    explicit Allocator(const Platform& platform) : platform_(&platform) {}

    [[nodiscard]] std::uint64_t stack_size() const { return next_offset_; }

    Place place(const Type& type, bool is_variadic) {
        const bool needs_stack = is_variadic && platform_->variadics_on_stack;
        const bool is_packed = platform_->packs_stack_arguments && !is_variadic;
        if (type.size == 0 || (platform_->skips_empty_records && is_empty(type))) {
            return {};
        }
        if (type.is_scalable) {
            return place_scalable(type, is_variadic);
        }
        if (const auto members = for_vector_registers(type)) {
            if (!needs_stack && next_vector_ + members->count <= argument_registers) {
                return in_registers(Register::v0, next_vector_, type.size, members->size, 16);
            }
            next_vector_ = needs_stack ? next_vector_ : argument_registers;
            return on_stack(type.size, platform_->packs_stack_arguments ? members->size : type.alignment, is_packed);
        }
        return place_general(type, needs_stack, is_packed);
    }

private:
    Place place_general(const Type& type, bool needs_stack, bool is_packed) {
        const bool by_address = type.size > largest_in_registers;
        const std::uint64_t size = by_address ? word_size : type.size;
        const std::uint64_t own_alignment =
            platform_->packs_stack_arguments ? std::max(type.alignment, type.declared_alignment) : type.alignment;
        const std::uint64_t alignment = by_address ? word_size : own_alignment;
        if (!needs_stack && alignment > word_size && size > word_size && platform_->pairs_start_even) {
            next_general_ += next_general_ % 2;
        }
        Place found;
        if (!needs_stack && next_general_ + rounded_up(size, word_size) / word_size <= argument_registers) {
            found = in_registers(Register::x0, next_general_, size, word_size, word_size);
            found.is_extended = platform_->extends_narrow_integers && type.is_whole_number() && size < 4;
        } else {
            next_general_ = needs_stack ? next_general_ : argument_registers;
            found = on_stack(size, alignment, is_packed && !type.is_record());
        }
        found.by_address = by_address;
        return found;
    }

    /// One that does not fit is passed by address, and leaves the remaining registers to later arguments.
    Place place_scalable(const Type& type, bool is_variadic) {
        constexpr unsigned argument_predicates = 4;
        const Type& part = type.kind == Type::Kind::array ? *type.element : type;
        const std::uint64_t count = type.size / part.size;
        const unsigned free =
            part.is_predicate() ? argument_predicates - next_predicate_ : argument_registers - next_vector_;
        Place found;
        if (is_variadic || count > free) {
            found = place(*pointer_to(std::make_shared<Type>(type)), is_variadic);
            found.by_address = true;
            return found;
        }
        if (part.is_predicate()) {
            while (found.predicates.size() < count) {
                found.predicates.push_back(p_register(next_predicate_++));
            }
        } else {
            found = in_registers(Register::v0, next_vector_, type.size, part.size, part.size);
        }
        found.is_scalable = true;
        return found;
    }

    static Place in_registers(Register first, unsigned& next, std::uint64_t size, std::uint64_t each,
                              std::uint64_t room) {
        Place place;
        for (std::uint64_t offset = 0; offset < size; offset += each) {
            place.pieces.push_back(
                {x_register(index_of(first) + next++), 0, offset, std::min(each, size - offset), room});
        }
        return place;
    }

    Place on_stack(std::uint64_t size, std::uint64_t alignment, bool is_packed) {
        const std::uint64_t step = is_packed ? 1 : word_size;
        const std::uint64_t start = rounded_up(next_offset_, std::clamp(alignment, step, platform_->stack_alignment));
        next_offset_ = start + rounded_up(size, step);
        return {{{Register::none, start, 0, size, next_offset_ - start}}};
    }

    const Platform* platform_;
    unsigned next_general_ = 0;
    unsigned next_vector_ = 0;
    unsigned next_predicate_ = 0;
    std::uint64_t next_offset_ = 0;
};

} // namespace

CallLayout lay_out_call(const Prototype& prototype, const Platform& platform) {
    CallLayout layout{.result = Allocator(platform).place(*prototype.result, false)};
    if (layout.result.by_address) {
        layout.result.pieces.front().reg = Register::x8;
    }
    Allocator allocator(platform);
    layout.arguments.reserve(prototype.parameters.size());
    for (const Parameter& parameter : prototype.parameters) {
        layout.arguments.push_back(allocator.place(*parameter.type, layout.arguments.size() >= prototype.named_count));
    }
    layout.stack_size = allocator.stack_size();
    layout.uses_sve_pcs = layout.result.is_scalable || std::ranges::any_of(layout.arguments, &Place::is_scalable);
    return layout;
}

bool is_layout_certain(const Prototype& prototype, const Platform& platform) {
    constexpr std::uint64_t pair_size = 2 * word_size;
    const auto places = [&](const Prototype& each) {
        std::vector<std::string> names;
        for (const Place& place : lay_out_call(each, platform).arguments) {
            names.push_back(place.pieces.empty() ? "" : name_of(place.pieces.front()));
        }
        return names;
    };
    if (may_be_homogeneous_or_not(*prototype.result) ||
        std::ranges::any_of(prototype.parameters,
                            [](const Parameter& each) { return may_be_homogeneous_or_not(*each.type); })) {
        return false;
    }
    for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
        Type other = *prototype.parameters[index].type;
        std::uint64_t end = 0;
        for (const Member& member : other.members) {
            end = std::max(end, member.bit_offset / 8 + member.type->size);
        }
        // It may be packed; or its padding may come from a bit-field of __int128 that has no name.
        const bool may_differ =
            other.alignment == pair_size || (end <= word_size && other.declared_alignment < pair_size);
        if (other.is_record() && !other.is_probed && !other.is_scalable && other.size != 0 &&
            other.size % pair_size == 0 && may_differ) {
            other.alignment = other.alignment == pair_size ? word_size : pair_size;
            Prototype changed = prototype;
            changed.parameters[index].type = std::make_shared<Type>(std::move(other));
            if (places(changed) != places(prototype)) {
                return false;
            }
        }
    }
    return true;
}

std::string name_of(const Piece& piece) {
    if (piece.reg == Register::none) {
        return piece.stack_offset == 0 ? "[sp]" : text("[sp, #{}]", piece.stack_offset);
    }
    return name_of(piece.reg, static_cast<unsigned>(std::bit_ceil(piece.size)));
}

} // namespace abide
