#include "emulator/linux/bulk_routines.hpp"

#include "emulator/instructions/instruction.hpp"
#include "loader/layout.hpp"

#include "emulator/truncated_files.hpp"
#include <algorithm>
#include <cstring>

namespace abide::linux_os {
namespace {

// Leaving the engine costs about as much as the guest takes for the least size, and a look at a call as for the toll.
constexpr std::uint64_t least_bulk = 2048;
constexpr std::int64_t toll = 64;
constexpr std::int64_t most_loss = 4 * mebibyte;

/// A `ret` that control can go on at as if the first block had branched there. Null if that block does more than
/// compute.
Address find_exit(const AddressSpace& memory, Address entry) {
    constexpr RegisterSet kept =
        RegisterSet::span(x_register(18), Register::sp) | RegisterSet::span(v_register(8), v_register(15));
    bool is_in_first_block = true;
    for (Address pc = entry; pc < entry + page_size; pc = pc + instruction_size) {
        const Instruction instruction = decode_at(memory, pc);
        if (!instruction.known ||
            (is_in_first_block && (instruction.writes.intersects(kept) || instruction.flow > Flow::conditional))) {
            break;
        }
        if (instruction.flow == Flow::ret && instruction.target == Register::lr) {
            return pc;
        }
        is_in_first_block = is_in_first_block && instruction.flow == Flow::next;
    }
    return {};
}

} // namespace

void BulkRoutines::look_for_more() {
    if (!std::exchange(knows_slots_, true)) {
        for (const Module* module : machine_->modules.loaded()) {
            for (const auto& [slot, name] : module->image->imports()) {
                if (auto* routine = std::ranges::find(routines_, name, &Routine::name); routine != routines_.end()) {
                    routine->slots.push_back(module->slid(slot));
                }
            }
        }
    }
    for (Routine& routine : routines_) {
        for (const Address slot : routine.slots) {
            // Until it is bound, a slot leads into its own image.
            const Address entry = machine_->memory.try_read<Address>(slot).value_or(Address{});
            const Module* library = routine.exit ? nullptr : machine_->modules.at(entry);
            if (library != nullptr && library != machine_->modules.at(slot) && library->name() == "libc.so.6") {
                take_on(routine, entry);
            }
        }
    }
}

void BulkRoutines::take_on(Routine& routine, Address entry) {
    routine.exit = find_exit(machine_->memory, entry);
    if (routine.exit) {
        machine_->cpu.intercept(entry, [this, &routine] { return on_call(routine); });
    }
}

Cpu::Verdict BulkRoutines::on_call(Routine& routine) {
    const std::uint64_t done = carry_out(routine.kind);
    routine.gain += static_cast<std::int64_t>(done) - toll;
    return {.go_on_at = done != 0 ? routine.exit : Address{}, .is_last = routine.gain < -most_loss};
}

std::uint64_t BulkRoutines::plain_bytes(Address start, std::uint64_t size, Access access) const {
    Address end = start;
    while (end - start < size) {
        const Mapping* mapping = machine_->memory.find(end);
        // A file may have been cut short, and only the page that a program's data shares with its zeros is worth a
        // test.
        if (mapping == nullptr || !mapping->allows(access) || mapping->shared || mapping->permissions.execute ||
            (mapping->from_file &&
             (mapping->range.end - end > page_size ||
              !page_has_contents(machine_->memory.window() + end.rounded_down(page_size).value)))) {
            return end - start;
        }
        end = mapping->range.end;
    }
    return size;
}

std::uint64_t BulkRoutines::carry_out(Kind kind) const {
    Cpu& cpu = machine_->cpu;
    std::byte* window = machine_->memory.window();
    if (kind == Kind::measure) {
        const Address start = cpu.read_address(Register::x0);
        const std::uint64_t room = plain_bytes(start, address_space_end.value, Access::read);
        const std::uint64_t length = room != 0 ? strnlen(reinterpret_cast<const char*>(window + start.value), room) : 0;
        if (length < least_bulk || length == room) {
            return 0;
        }
        cpu.write(Register::x0, length);
        return length;
    }
    const std::uint64_t size = cpu.read(x_register(2));
    if (size < least_bulk) {
        return 0;
    }
    const Address target = cpu.read_address(Register::x0);
    const Address source = cpu.read_address(Register::x1);
    if (machine_->memory.keeps_journal() || plain_bytes(target, size, Access::write) != size) {
        return 0;
    }
    if (kind == Kind::fill) {
        std::memset(window + target.value, static_cast<std::uint8_t>(source.value), size);
        return size;
    }
    // What memcpy makes of an overlap depends on its code.
    if (plain_bytes(source, size, Access::read) != size ||
        (kind == Kind::copy && AddressRange{source, source + size}.overlaps({target, target + size}))) {
        return 0;
    }
    std::memmove(window + target.value, window + source.value, size);
    return size;
}

} // namespace abide::linux_os
