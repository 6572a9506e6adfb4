// setjmp and longjmp.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/signals.hpp"

namespace abide::darwin {
namespace {

constexpr RegisterSet jump_registers =
    RegisterSet::span(x_register(19), Register::sp) | RegisterSet::span(v_register(8), v_register(15));

struct JumpBuffer {
    std::array<std::uint64_t, 21> values;
    std::uint32_t blocked_signals;
    std::uint32_t holds_signals;
};

int set_jump(Process& process, Address place, int saves_signals) {
    JumpBuffer buffer{{}, darwin_mask_of(process.thread().blocked_signals), saves_signals != 0 ? 1U : 0U};
    auto* value = buffer.values.begin();
    for (const Register reg : jump_registers) {
        *value++ = process.cpu().read(reg);
    }
    process.memory().write(place, buffer);
    return 0;
}

int long_jump(Process& process, Address place, int result) {
    Cpu& cpu = process.cpu();
    const auto buffer = process.memory().read<JumpBuffer>(place);
    const auto* value = buffer.values.begin();
    for (const Register reg : jump_registers) {
        cpu.write(reg == Register::sp ? Register::x16 : reg, *value++);
    }
    if (buffer.holds_signals != 0) {
        set_blocked(process, host_mask_of(buffer.blocked_signals));
    }
    process.jump_outwards(cpu.read_address(Register::lr), cpu.read_address(Register::x16));
    return result != 0 ? result : 1;
}

} // namespace

Parts jump_parts() {
    return {{"setjmp.h",
             "typedef int jmp_buf[48];\ntypedef int sigjmp_buf[49];\n",
             {},
             {
                 function("int setjmp(jmp_buf)",
                          [](Process& process, Address place) { return set_jump(process, place, 1); }),
                 function("int _setjmp(jmp_buf)",
                          [](Process& process, Address place) { return set_jump(process, place, 0); }),
                 function("int sigsetjmp(sigjmp_buf, int)", set_jump),
                 function("ABIDE_NORETURN void longjmp(jmp_buf, int)", long_jump),
                 function("ABIDE_NORETURN void _longjmp(jmp_buf, int)", long_jump),
                 function("ABIDE_NORETURN void siglongjmp(sigjmp_buf, int)", long_jump),
             }}};
}

} // namespace abide::darwin
