// The rules, one family to a file. Each decides whether there is a break, which instruction is to blame, and what to
// say.
#pragma once

#include "abi_checks/rules/scene.hpp"

namespace abide {

// preservation.cpp

/// The top frame, which is not private, returns from `last` with `changes` or another sp.
/// Returns false if the routine turns out to have a convention of its own.
bool check_preservation(const Scene& scene, const Block& last, Changes changes);

// return_address.cpp

/// Whether `target` follows a call that the top frame's routine made.
bool returns_into_own_body(const Scene& scene, Address target);
/// `last` returns to `target`, which is not the top frame's return address. Returns false if that is allowed.
bool report_bad_return(const Scene& scene, const Block& last, Address target);
/// Control has gone on past the last instruction of an object file. Returns false if that is allowed.
bool report_missing_return(const Scene& scene, Address last_instruction);

// alignment.cpp

/// The stack's misalignment once the scene's block has run up to `stop`, where sp is `sp_at_stop`.
Misalignment trace_misalignment(const Scene& scene, Address stop, Address sp_at_stop);
/// The top frame has just been entered from `caller`.
void report_misaligned_call(const Scene& scene, const Block& caller);
void report_misaligned_access(const Scene& scene, Address instruction, Address sp);

// stack_access.cpp
/// The instruction is about to make the access, through sp or to the stack.
void check_stack_access(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes,
                        Address sp_before);

// red_zone.cpp
/// The top frame, which is public, has just been entered from `caller`.
void note_call_over_red_zone(const Scene& scene, const Block& caller);
void check_red_zone(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes,
                    Address sp);

// platform_rules.cpp

void report_reserved_register(const Scene& scene, Address instruction);
/// The top frame, which is public, has just been entered from `caller`.
void check_frame_record(const Scene& scene, const Block& caller);

// saved_slots.cpp

/// Marks a callee-saved register that is loaded from where its value cannot be, and so can be right only by luck.
void note_load_from_frame(const Scene& scene, Address instruction, const MemoryAccess& access, AddressRange bytes);
void check_store_over_saves(const Scene& scene, Address instruction, AddressRange bytes);

// stack_bounds.cpp

/// Returns false if that is allowed.
bool report_sp_out_of_bounds(const Scene& scene, Address instruction, Address sp);
/// The instruction has faulted. If the cause is that sp has left the stack, does what the function above does.
bool check_faulting_access(const Scene& scene, Address instruction);

} // namespace abide
