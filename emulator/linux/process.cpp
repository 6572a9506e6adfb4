#include "emulator/linux/process.hpp"

#include "emulator/linux/exec.hpp"
#include "emulator/linux/futex.hpp"
#include "emulator/memory/code.hpp"
#include "loader/identify.hpp"

#include <linux/futex.h>

#include <algorithm>

namespace abide::linux_os {
namespace {

/// User code may read MIDR_EL1 and the ID registers: the read traps, and the kernel answers it.
bool emulate_feature_register_read(Machine& machine) {
    const Address pc = machine.cpu.read_address(Register::pc);
    const Instruction instruction = decode_at(machine.memory, pc);
    if (instruction.opcode != Opcode::read_id_register) {
        return false;
    }
    if (instruction.d != Register::none) {
        machine.cpu.write(instruction.d, machine.cpu.model().feature_register(instruction.system_register));
    }
    machine.cpu.write(Register::pc, (pc + instruction_size).value);
    return true;
}

} // namespace

Process::Process(Machine& hardware, ProcessOptions given) : os::Process(hardware, std::move(given)) {
    exec(*this);
    thread().stack = {machine.stack};
}

Process::~Process() {
    for (const auto& [id, each] : scheduler.threads()) {
        release_robust_locks(*this, each);
    }
}

bool Process::in_interpreter() const {
    return interpreter != nullptr && interpreter->range().contains(machine.cpu.read_address(Register::pc));
}

std::string_view Process::buffered_output() {
    constexpr std::uint64_t write_pointers = 32; // In glibc's FILE: where the buffer begins, and how far it is filled.
    for (auto module = machine.modules.loaded().begin(); !standard_output_ && module != machine.modules.loaded().end();
         ++module) {
        const auto symbols = (*module)->image->symbols().all();
        if (const auto stream = std::ranges::find(symbols, "_IO_2_1_stdout_", &Symbol::name); stream != symbols.end()) {
            standard_output_ = (*module)->slid(stream->address);
        }
    }
    const auto held = machine.memory.try_read<AddressRange>(standard_output_ + write_pointers).value_or(AddressRange{});
    const std::uint64_t size =
        held.start < held.end ? machine.memory.accessible(held.start, held.size(), Access::read) : 0;
    return as_characters(machine.memory.bytes(held.start, size));
}

bool Process::shows_bad_pointer() const {
    return static_cast<std::int64_t>(machine.cpu.read(Register::x0)) == -EFAULT;
}

/// The word of a robust lock holds its owner. glibc keeps a plain mutex's owner two words after its futex.
int Process::holder_of(Address futex) const {
    const int word = memory().try_read<int>(futex).value_or(0) & FUTEX_TID_MASK;
    return word == 2 ? memory().try_read<int>(futex + 2 * sizeof(int)).value_or(0) : word;
}

bool Process::is_guest_program(std::unique_ptr<MappedFile> file) {
    try {
        require_aarch64_elf({file->bytes(), file->path()});
    } catch (const Error&) {
        return false;
    }
    const auto image = load_elf_image(std::move(file));
    try {
        static_cast<void>(Sysroot(options.sysroot, image->plan().interpreter, image->path()));
    } catch (const Error&) {
        note_unsupported(text("starting {} without its dynamic linker, for which -L is needed", image->path()));
        fail_with(ENOENT);
    }
    if (!image->plan().entry) {
        fail_with(ENOEXEC);
    }
    return true;
}

void Process::on_fault(const Fault& fault) {
    if (fault.kind != Fault::Kind::undefined_instruction || cpu().has_aborted() ||
        !emulate_feature_register_read(machine)) {
        os::Process::on_fault(fault);
    }
}

} // namespace abide::linux_os
