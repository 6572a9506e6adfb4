// The operations of A64, and the optional parts of the architecture that they belong to.
//
// An opcode names what is computed. Instructions that differ only in how the lanes are arranged, or in a step such as
// rounding or saturation, share one: `sshr`, `ursra`, `sqrshrn` and `xtn` are all `shift_right`, told apart by their
// `Shape` and `Traits`. The letters d, n, m and a below are the operands of an `Instruction`.
#pragma once

#include <cstdint>
#include <string_view>

namespace abide {

enum class Opcode : std::uint8_t {
    unknown, ///< Not an instruction, or one of an extension that abide lacks.

    // General-purpose registers. The second operand is m, shifted or extended, or else the immediate.
    add,
    subtract,
    add_with_carry,
    subtract_with_carry,
    bit_and,
    bit_or,
    bit_xor,
    move_constant,
    move_address,    ///< pc plus the immediate. `adrp` is the one that rounds.
    insert_constant, ///< 16 bits, at bit `amount`.
    move_field,
    extract,
    conditional_add,
    conditional_subtract,
    select,
    shift,
    divide,
    multiply,
    multiply_high,
    reverse, ///< The units of `source_size` bits within each `amount` bits.
    count_leading_zeros,
    count_leading_signs,
    crc32,
    crc32c,
    authenticate, ///< Adds, checks or strips a pointer's signature.
    rotate_into_flags,
    evaluate_into_flags,

    // Branches and system instructions.
    branch,
    branch_on_condition,
    branch_on_zero,
    branch_on_bit,
    branch_to_register,
    supervisor_call,
    raise_exception,
    hint,
    memory_barrier,
    instruction_barrier,
    clear_exclusive,
    invert_carry,
    convert_flags,
    read_system_register,
    read_id_register, ///< It traps, and Linux answers.
    write_system_register,
    invalidate_code,
    other_system,

    // Loads and stores.
    load_or_store,
    load_or_store_lanes,
    ordered_access,
    exclusive_access, ///< A store writes its status to d.
    atomic_add,       ///< Memory is combined with m, and d gets what it held.
    atomic_clear,
    atomic_xor,
    atomic_set,
    atomic_maximum,
    atomic_minimum,
    swap,
    compare_and_swap, ///< With d, and for a.
    compare_and_swap_pair,
    zero_block,
    prefetch,

    // Integers in vector registers.
    vector_constant,
    duplicate,
    insert_element,
    extract_element,
    vector_and,
    vector_or,
    vector_xor,
    bit_select,   ///< n where a has a one, and else m.
    table_lookup, ///< In `amount` registers from n on.
    zip,
    unzip,
    transpose,
    extract_bytes,
    vector_reverse,
    vector_add,
    vector_subtract,
    add_pairs_long,
    add_mixed_signs,
    absolute_difference,
    vector_multiply,
    doubling_multiply,
    polynomial_multiply,
    dot_product,
    maximum,
    minimum,
    compare_equal,
    compare_greater,
    test_bits,
    shift_left,
    shift_right,
    shift_by_vector,
    absolute,
    negate,
    vector_leading_zeros,
    vector_leading_signs,
    count_ones,
    integer_estimate,

    // Floating point. A scalar is a vector of one lane.
    float_add,
    float_subtract,
    float_multiply,
    float_multiply_extended,
    float_divide,
    float_multiply_add, ///< n times m, plus a.
    float_absolute_difference,
    float_maximum,
    float_minimum,
    float_equal,
    float_greater,
    reciprocal_step,
    reciprocal_root_step,
    float_absolute,
    float_negate,
    square_root,
    float_round,
    round_into_range,
    reciprocal_estimate,
    reciprocal_root_estimate,
    reciprocal_exponent,
    change_precision,
    float_to_integer, ///< With `amount` bits after the point.
    integer_to_float,
    convert_for_javascript,
    float_compare,
    float_select,
    multiply_halves,
    complex_multiply, ///< `amount` counts quarter turns.
    complex_add,

    // Cryptography.
    aes_encrypt,
    aes_decrypt,
    aes_mix,
    aes_unmix,
    sha1_choose,
    sha1_parity,
    sha1_majority,
    sha1_rotate,
    sha1_schedule_0,
    sha1_schedule_1,
    sha256_hash,
    sha256_hash_2,
    sha256_schedule_0,
    sha256_schedule_1,
    sha512_hash,
    sha512_hash_2,
    sha512_schedule_0,
    sha512_schedule_1,
    three_way_xor,
    clear_and_xor,
    rotate_and_xor,
    xor_and_rotate,
    sm3_rotation,
    sm3_round,
    sm3_message_1,
    sm3_message_2,
    sm4_encrypt,
    sm4_key,

    // All that follow are the interpreter's. SVE also uses many of those above, on longer vectors.
    scalar_absolute,
    scalar_maximum,
    scalar_minimum,
    count_set_bits,
    count_trailing_zeros,
    generic_signature,
    copy_memory, ///< As memmove does. With `trait::increments`, always forwards.
    fill_memory,
    read_mode,  ///< DIT or SSBS, whose bit is number `amount`.
    write_mode, ///< From n, or else from the immediate.

    // Predicates.
    predicate_constant, ///< The first `amount` lanes are active.
    predicate_and,
    predicate_or,
    predicate_xor,
    predicate_select,
    test_predicate,
    first_active,
    next_active,
    break_at_first,  ///< The lanes before the first of m; with `trait::or_equal`, that too. None if n ends inactive.
    propagate_break, ///< d, unless n ends inactive.
    while_in_order,  ///< With `is_upper` n counts down, from the last lane.
    while_no_conflict,
    compare_to_terminate,
    add_count, ///< To n: the immediate, or else the number of lanes that are active in m.

    // Integers in scalable vectors.
    vector_divide,
    shift_for_divide,
    shift_lanes, ///< By the unsigned amounts in m.
    logical_not,
    extend_lanes, ///< From their low `amount` bits.
    gather_bits,
    scatter_bits,
    group_bits,
    add_long_with_carry,
    interleaving_xor,
    integer_complex_add, ///< For these three, `amount` counts quarter turns.
    integer_complex_multiply,
    complex_dot_product,
    matrix_multiply,
    index_lanes, ///< From n, or else `distance`, in steps of m.
    address_lanes,
    match_lanes,
    count_matches,
    count_matches_in_segment,
    select_lanes, ///< n where the lane is active, and else m.
    insert_first,
    reverse_lanes,
    unpack,
    splice,
    compact,
    extract_last, ///< With `trait::increments`, the lane after the last active one.

    // Floating point in scalable vectors, and BFloat16.
    float_scale,
    float_logarithm,
    float_unordered,
    ordered_sum,
    exponential,
    trigonometric_start,
    trigonometric_select,
    trigonometric_step,
    float_matrix_multiply,
    bfloat_dot_product,
};

enum class OpcodeGroup : std::uint8_t { unknown, integer, control, memory, vector, floating, crypto, interpreted };

constexpr OpcodeGroup group_of(Opcode opcode) {
    unsigned group = 0;
    for (const Opcode first : {Opcode::add, Opcode::branch, Opcode::load_or_store, Opcode::vector_constant,
                               Opcode::float_add, Opcode::aes_encrypt, Opcode::scalar_absolute}) {
        group += opcode >= first ? 1 : 0;
    }
    return static_cast<OpcodeGroup>(group);
}

/// How the lanes of the sources map to those of the result.
enum class Shape : std::uint8_t {
    same,
    widening,    ///< Both sources have narrower lanes.
    half_wide,   ///< Only m has narrower lanes.
    narrowing,   ///< The sources have wider lanes.
    wide_second, ///< The lanes of m have 64 bits, and each serves all those of n that lie beside it.
    pairwise,    ///< Neighbours in n, and in m, are combined. SVE takes the results from each in turn.
    across_lanes ///< All `lanes` of n are combined into one.
};

/// The steps by which instructions with one opcode differ. A set of them is their bitwise or.
namespace trait {
constexpr unsigned sets_flags = 1U << 0;
constexpr unsigned inverts = 1U << 1;    ///< The bits of m, the sense of a branch, or the sign of a floating addend.
constexpr unsigned increments = 1U << 2; ///< m, in a select.
constexpr unsigned negates = 1U << 3;    ///< A product or a count; or all the bits of a logical result.
constexpr unsigned accumulates = 1U << 4;
constexpr unsigned merges = 1U << 5; ///< The result depends on what d held, other than by accumulating.
constexpr unsigned rounds = 1U << 6;
constexpr unsigned saturates = 1U << 7;
constexpr unsigned halves = 1U << 8;
constexpr unsigned unsigned_result = 1U << 9; ///< From a signed source.
constexpr unsigned or_equal = 1U << 10;
constexpr unsigned by_magnitude = 1U << 11;
constexpr unsigned prefers_number = 1U << 12; ///< To a quiet NaN.
constexpr unsigned signals = 1U << 13;        ///< A comparison with any NaN is invalid; a rounding can be inexact.
constexpr unsigned is_scalable = 1U << 14;    ///< An offset or a constant depends on the length of SVE's vectors.
constexpr unsigned inverts_first = 1U << 15;  ///< The bits of n.
constexpr unsigned is_bfloat = 1U << 16;      ///< Its lanes of 16 bits are in that format.
} // namespace trait

enum class Rounding : std::uint8_t { nearest_even, up, down, to_zero, nearest_away, to_odd, as_fpcr_says };

enum class Extension : std::uint8_t {
    none,
    // Unicorn executes these.
    aes,
    pmull,
    sha1,
    sha256,
    crc32,
    lse,
    lse2, ///< It has no instructions, but lets an ordered access be misaligned.
    lor,
    rcpc,
    rcpc2,
    rdm,
    fp16,
    fhm,
    dot_product,
    fcma,
    jscvt,
    frintts,
    flagm,
    flagm2,
    sb,
    rng,
    dpb,
    dpb2,
    sha512,
    sha3,
    sm3,
    sm4,
    // The interpreter executes these.
    pauth,
    fpac, ///< It has no instructions, but makes an authentication that fails trap at once.
    bti,
    dit,
    ssbs,
    wfxt,
    mops,
    cssc,
    i8mm,
    bf16,
    sve,
    sve2,
    sve_aes,
    sve_pmull,
    sve_bitperm,
    sve_sha3,
    sve_sm4,
    f32mm,
    f64mm,
    // abide only names these.
    sme,
    mte,
    lse128,
    rcpc3,
    ls64,
};

std::string_view name_of(Extension extension);

/// As `mrs` and `msr` encode them.
enum class SystemRegister : std::uint16_t {
    midr = 0xc000, ///< The first of the ID registers.
    dczid = 0xd807,
    rndr = 0xd920,
    rndrrs = 0xd921,
    nzcv = 0xda10,
    fpcr = 0xda20,
    fpsr = 0xda21,
    tpidr = 0xde82,
    cntvct = 0xdf02,
};

} // namespace abide
