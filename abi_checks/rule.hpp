#pragma once

#include "loader/target.hpp"

#include <cstdint>
#include <span>
#include <string_view>

namespace abide {

enum class Rule : std::uint8_t {
    callee_saved_gpr,
    callee_saved_fpr,
    frame_pointer_restored,
    sp_restored,
    return_address,
    sp_aligned_call,
    sp_aligned_access,
    below_sp_write,
    below_sp_read,
    saved_slot_overwrite,
    fpcr_preserved,
    sp_in_bounds,
    platform_register,
    frame_record,
    red_zone_across_call,
    caller_saved_use,
    flags_across_call,
    ip_across_veneer,
    unpassed_register_use,
    narrow_argument_bits,
    narrow_result_bits,
    undefined_stack_use,
    argument_placement,
    result_set,
    indirect_result,
    argument_extended,
    result_extended,
    bool_value,
    caller_frame_write,
    buffer_bounds,
    heap_bounds,
    secret_dependence,
    code_not_flushed,
    variant_pcs_saved,
    pac_balanced,
    bti_landing_pad,
    unwind_info,
    property_note,
    asm_clobber,
};

struct RuleText {
    Rule rule;
    std::string_view name;
    std::string_view summary;
    std::string_view reason;
    /// The bodies of a global routine `f`. A test runs both.
    std::string_view wrong;
    std::string_view right;
    std::string_view section;         ///< Of Arm's AAPCS64, or for macOS of Apple's document.
    Target target = Target::linux_os; ///< Of the examples. A rule with macOS here holds only there.
    std::string_view prototype;       ///< What the examples need declared.
};

std::span<const RuleText> all_rules();
const RuleText& text_of(Rule rule);
std::string platform_differences(Rule rule);

/// Throws an Error that lists the rules if there is none of that name. `subject` says where the name was found.
const RuleText& rule_named(std::string_view name, std::string_view subject);

} // namespace abide
