#pragma once

// C's types, as far as passing a value needs them. They come from the compiler, through DWARF.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace abide {

struct Prototype;
struct Type;
using TypeRef = std::shared_ptr<const Type>;

struct Member {
    std::string name;
    TypeRef type;
    std::uint64_t bit_offset = 0;
    unsigned bit_size = 0; ///< 0 unless it is a bit-field.
};

struct Type {
    enum class Kind : std::uint8_t {
        nothing, ///< void
        integer,
        boolean,
        floating,
        pointer,
        vector,
        array,
        structure, ///< A complex number too.
        overlay,   ///< A union.
        opaque,    ///< A function, an incomplete type, or one whose passing its layout does not tell.
    };

    Kind kind = Kind::nothing;
    std::string name; ///< As the source spells it.
    std::uint64_t size = 0;
    std::uint64_t alignment = 1;          ///< Of its most aligned member, which is what AAPCS64 goes by.
    std::uint64_t declared_alignment = 1; ///< With an attribute on the type itself.
    bool is_signed = false;
    bool is_character = false;
    bool is_const = false;
    bool is_taken_as_byte = false; ///< An int that its receiver converts to char, as memset does.
    bool is_bfloat = false;        ///< __bf16, the upper half of a float.
    bool is_scalable = false;      ///< See scalable_types.hpp.
    /// Of a record. Debug information shows neither packing nor a bit-field with no name, and both change how it is
    /// passed. So these come from asking the compiler, where abide can: see harness/passing_probe.hpp.
    bool is_probed = false;
    bool is_never_homogeneous = false;
    TypeRef element; ///< What a pointer points to, or what a vector or an array holds.
    std::vector<Member> members;
    std::shared_ptr<const Prototype> function; ///< Of a function's type, if it has a prototype.

    [[nodiscard]] bool is_record() const { return kind == Kind::structure || kind == Kind::overlay; }
    [[nodiscard]] bool is_predicate() const { return is_scalable && kind == Kind::structure; }
    [[nodiscard]] bool is_whole_number() const { return kind == Kind::integer || kind == Kind::boolean; }
    [[nodiscard]] bool is_scalar() const {
        return is_whole_number() || kind == Kind::floating || kind == Kind::pointer;
    }
};

/// A number or a pointer inside a value.
struct Leaf {
    const Type* type;
    std::uint64_t bit_offset;
    unsigned bit_size;
};

/// In order. Of a union, those of its first member, as in an initialiser.
std::vector<Leaf> leaves_of(const Type& type);

TypeRef scalar_type(Type::Kind kind, std::string name, std::uint64_t size, bool is_signed = false);
TypeRef bfloat_type(std::string name);
TypeRef pointer_to(TypeRef element);

struct Parameter {
    std::string name; ///< May be empty.
    TypeRef type;
    std::uint64_t stored_size = 0; ///< Of a pointer for a conversion of scanf, the size of the number that it stores.
    /// What the declaration says of the memory behind a pointer, in the words of --arg: "in[4]". Empty if nothing.
    std::string declared_buffer;
};

struct Prototype {
    std::string name; ///< The symbol's.
    TypeRef result;
    std::vector<Parameter> parameters;
    bool is_variadic = false;
    std::size_t named_count = parameters.size(); ///< The parameters after these stand for one call's `...`.

    bool is_from_header = false;

    /// "stride", or "argument 2".
    [[nodiscard]] std::string name_of_parameter(std::size_t index) const;
    /// Whether every type that is passed or returned is known well enough.
    [[nodiscard]] bool is_complete() const;
};

} // namespace abide
