#include "emulator/linux/extension_state.hpp"

#include <sys/prctl.h>

namespace abide::linux_os {
namespace {

constexpr std::uint64_t address_keys = PR_PAC_APIAKEY | PR_PAC_APIBKEY | PR_PAC_APDAKEY | PR_PAC_APDBKEY;
constexpr std::uint64_t all_keys = address_keys | PR_PAC_APGAKEY;

void draw_keys(Process& process, CpuState& state, std::uint64_t chosen) {
    for (std::size_t key = 0; key < state.keys.size(); ++key) {
        if ((chosen >> key & 1) != 0) {
            state.keys.at(key) = process.key_source.next();
        }
    }
}

std::int64_t vector_size_status(const Thread& thread, unsigned bytes) {
    return bytes | (thread.size_after_exec.is_inherited ? PR_SVE_VL_INHERIT : 0);
}

std::int64_t choose_vector_size(const SystemCall& call, CpuState& state) {
    constexpr unsigned largest_of_linux = 8192;
    const auto wanted = static_cast<unsigned>(call.number(1) & PR_SVE_VL_LEN_MASK);
    const std::uint64_t flags = call.number(1) - wanted;
    if ((flags & ~std::uint64_t{PR_SVE_VL_INHERIT | PR_SVE_SET_VL_ONEXEC}) != 0 || wanted == 0 ||
        wanted % segment_size != 0 || wanted > largest_of_linux) {
        return -EINVAL;
    }
    const unsigned bytes = call.process.cpu().model().vector_size_for(wanted);
    call.thread.size_after_exec = {flags != 0 ? bytes : 0, (flags & PR_SVE_VL_INHERIT) != 0};
    if ((flags & PR_SVE_SET_VL_ONEXEC) == 0) {
        state.set_vector_size(bytes);
    }
    return vector_size_status(call.thread, bytes);
}

std::int64_t control_keys(const SystemCall& call, CpuState& state) {
    const std::uint64_t chosen = call.number(1);
    const std::uint64_t enabled = call.number(2);
    if (call.number(3) != 0 || call.number(4) != 0) {
        return -EINVAL;
    }
    if (call.integer(0) == PR_PAC_GET_ENABLED_KEYS) {
        return chosen == 0 && enabled == 0 ? std::int64_t{state.enabled_keys} : -EINVAL;
    }
    if (call.integer(0) == PR_PAC_RESET_KEYS) {
        if ((chosen & ~all_keys) != 0 || enabled != 0) {
            return -EINVAL;
        }
        draw_keys(call.process, state, chosen != 0 ? chosen : all_keys);
        return 0;
    }
    if ((chosen & ~address_keys) != 0 || (enabled & ~chosen) != 0) {
        return -EINVAL;
    }
    state.enabled_keys = static_cast<unsigned>((state.enabled_keys & ~chosen) | enabled);
    return 0;
}

bool controls_vectors(const SystemCall& call) {
    return call.integer(0) == PR_SVE_SET_VL || call.integer(0) == PR_SVE_GET_VL;
}

} // namespace

void start_extension_state(Process& process) {
    const CpuModel& model = process.cpu().model();
    const VectorSizeAfterExec given = process.options.heritage.value_or(Heritage{}).vector_size;
    CpuState state = process.cpu().state();
    state.set_vector_size(given.bytes != 0 ? given.bytes : model.first_vector_size());
    if (given.is_inherited) {
        process.thread().size_after_exec = given;
    }
    if (model.executes(Extension::pauth)) {
        draw_keys(process, state, all_keys);
        state.enabled_keys = address_keys;
    }
    process.cpu().restore(state);
}

void discard_scalable_state(Cpu& cpu) {
    if (cpu.state().upper.any() || cpu.state().predicates != decltype(CpuState::predicates){}) {
        CpuState state = cpu.state();
        state.set_vector_size(state.vector_size);
        cpu.restore(state);
    }
}

bool controls_extension(const SystemCall& call) {
    const int option = call.integer(0);
    return controls_vectors(call) || option == PR_PAC_RESET_KEYS || option == PR_PAC_SET_ENABLED_KEYS ||
           option == PR_PAC_GET_ENABLED_KEYS;
}

std::int64_t control_extension(SystemCall& call) {
    Cpu& cpu = call.process.cpu();
    if (!cpu.model().executes(controls_vectors(call) ? Extension::sve : Extension::pauth)) {
        return -EINVAL;
    }
    if (call.integer(0) == PR_SVE_GET_VL) {
        return vector_size_status(call.thread, cpu.vector_size());
    }
    CpuState state = cpu.state();
    const std::int64_t result = controls_vectors(call) ? choose_vector_size(call, state) : control_keys(call, state);
    cpu.restore(state);
    return result;
}

} // namespace abide::linux_os
