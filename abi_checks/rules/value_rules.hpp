#pragma once

// The rules about undefined values and prototypes. values/ detects the breaks, and these tell them.

#include "abi_checks/rules/scene.hpp"
#include "abi_checks/state/event.hpp"
#include "abi_checks/state/shadow.hpp"
#include "abi_checks/state/use.hpp"

namespace abide {

// undefined_values.cpp
void report_undefined(const Scene& scene, const Undefined& value, const Use& use);

// secret_dependence.cpp
void report_secret(const Scene& scene, const Undefined& value, const Use& use);

// declared_values.cpp
/// For an integer of less than 32 bits, whose own bits are defined. `bits` are the low 32 of its register.
void check_narrow_integer(const Scene& scene, const Type& type, std::uint32_t bits, bool rest_is_undefined,
                          const Use& use);
/// The top frame is the callee's. Returns whether the piece lies where no argument can.
bool report_argument_over_saves(const Scene& scene, const Piece& piece, const Use& use);
void check_library_pointer(const Scene& scene, const Piece& piece, bool may_be_written, const Use& use);
void check_variadic_portability(const Scene& scene, Address call, const Signature& signature);
void check_result_address(const Scene& scene, Address call, const Signature& signature, bool is_undefined);
void report_unwritten_result(const Scene& scene, Address exit, const Signature& signature, std::uint64_t offset);
void report_result_overrun(const Scene& scene, Address store, const Signature& signature, std::int64_t reach);
void report_caller_frame_write(const Scene& scene, Address store, std::uint64_t excess);

// buffer_bounds.cpp
/// The instruction is about to make the access.
void check_buffer_access(const Scene& scene, Address instruction, bool writes, AddressRange bytes);

// heap_bounds.cpp
/// The instruction is about to make the access.
void check_heap_access(const Scene& scene, Address instruction, bool writes, AddressRange bytes);
/// The top frame is that of a function of the C library, and has just been entered from `caller`.
void check_library_accesses(const Scene& scene, const Block& caller, const Signature& signature);
/// The scene's block has ended in a system call that has failed with EFAULT.
void report_bad_pointer(const Scene& scene);

} // namespace abide
