#pragma once

#include "abi_checks/state/go_call.hpp"

namespace abide {

struct RuleContext;

/// The moment at which one of Go's rules is applied: `pc` is about to run.
struct GoScene {
    RuleContext& context;
    GoCall& call;
    Address pc;
};

/// `pc` returns, or leaves by a jump. With `only_g` it calls Go code.
void check_go_registers(const GoScene& scene, bool only_g);
void check_go_results(const GoScene& scene);
/// Returns false if that is allowed.
bool report_go_return(const GoScene& scene, Address target);
/// For an access through sp.
void check_go_frame_access(const GoScene& scene, const MemoryAccess& access, AddressRange bytes);
/// `use` completes "... depends on it".
void report_go_undefined(const GoScene& scene, const Taint& taint, std::string_view use);

} // namespace abide
