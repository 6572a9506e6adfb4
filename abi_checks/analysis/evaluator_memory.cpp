// Loads and stores: saves and restores in the frame, and constants, pointers and jump tables in the file.
#include "abi_checks/analysis/evaluator.hpp"

namespace abide {
namespace {

/// The registers whose whole low 64 bits the access moves.
std::span<const Register> whole_registers(const MemoryAccess& access) {
    const std::size_t count = access.data_size >= 8 ? std::size_t{access.size} / access.data_size : 0;
    return std::span(access.data).first(std::min(count, access.data.size()));
}

/// A variable whose address has been passed on can change unseen. So a constant is not kept, and a pointer counts as
/// loaded: it may show where a table lies or what sp was, and decides no branch.
bool is_worth_keeping(const Value& value) {
    if (value.kind == Value::Kind::opaque) {
        return !value.traces.empty() || value.is_from_code() ||
               value.low_zero_bits() >= 4; // The last may be a frame's size.
    }
    return value.kind != Value::Kind::constant;
}

void store(FrameState& state, const Instruction& instruction, const MemoryAccess& access, const Value& address) {
    state.forget_slots(address, access.size);
    RegisterSet unplaced = instruction.reads - RegisterSet{access.base, access.index, access.step};
    if (address.is_on_stack() || (access.data_size != 0 && access.data_size < 8)) {
        std::int64_t distance = 0;
        for (const Register reg : whole_registers(access)) {
            if (is_worth_keeping(state[reg])) {
                Value value = state[reg];
                value.is_loaded |= value.kind == Value::Kind::address || (value.is_on_stack() && reg != Register::fp);
                state.add_slot(plus(address, distance), value);
            }
            distance += access.data_size;
        }
        unplaced = access.data_size != 0 ? RegisterSet{} : unplaced;
    }
    for (const Register reg : unplaced) {
        state.escaped |= state[reg].all_traces() - RegisterSet{Register::sp};
    }
}

} // namespace

Value Evaluator::address_of(const FrameState& state, const MemoryAccess& access, Address pc) {
    const Value base = access.base == Register::pc ? Value::of_address(pc) : state[access.base];
    const Value& index = state[access.index];
    if (base.is_on_stack() && base.is_loaded && access.base != Register::sp && access.base != Register::fp) {
        return {.traces = base.all_traces()};
    }
    if (base.kind == Value::Kind::jump_table && access.index == Register::none) {
        JumpTable table = table_of(base);
        table.origin = table.origin.moved(access.offset);
        return as_value(table);
    }
    if (index.kind == Value::Kind::constant && (access.extend == Extend::none || index.bits() <= INT32_MAX)) {
        const Value exact = plus(base, access.offset + static_cast<std::int64_t>(index.bits() << access.shift));
        return access.rounds_down ? Value{.traces = exact.all_traces()} : exact;
    }
    const Value unknown{.traces = base.all_traces() | index.all_traces()};
    if (base.is_address()) {
        return element_of(state, base.address(), index, access.shift).value_or(unknown);
    }
    return index.is_address() && access.shift == 0 ? element_of(state, index.address(), base, 0).value_or(unknown)
                                                   : unknown;
}

void Evaluator::access_memory(FrameState& state, const Instruction& instruction, const MemoryAccess& access,
                              Address pc) {
    const Value address = address_of(state, access, pc);
    Value stepped;
    if (instruction.sum) {
        stepped = plus(state[access.base], instruction.sum->constant);
    } else if (const Value& step = state[access.step]; access.step != Register::none) {
        stepped = step.kind == Value::Kind::constant ? plus(state[access.base], step.offset)
                                                     : made_at(pc, access.base, state[access.base].all_traces());
    }
    if (access.writes) {
        store(state, instruction, access, address);
    }
    const Elements& lanes = access.elements;
    const bool keeps_low_half = lanes.keeps_other_lanes && lanes.first_lane * lanes.size >= 8;
    const bool writes_base = instruction.sum || access.step != Register::none;
    for (const Register reg : keeps_low_half ? RegisterSet{} : instruction.writes) {
        const auto* place = std::ranges::find(access.data, reg);
        const std::int64_t distance = (place - access.data.begin()) * access.data_size;
        if (access.reads && place != access.data.end()) {
            state.set(reg, load(state, access, plus(address, distance), pc + index_of(reg) * gibibyte));
        } else if (!writes_base || reg != access.base) {
            state.set(reg, made_at(pc, reg, state.escaped));
        }
    }
    if (writes_base) {
        state.set(access.base, stepped);
    }
}

Value Evaluator::load(const FrameState& state, const MemoryAccess& access, const Value& address, Address pc) {
    const bool is_whole = access.data_size >= 8;
    if (const StackSlot* slot = is_whole ? state.slot_at(address) : nullptr) {
        return slot->value;
    }
    if (address.is_address() || address.kind == Value::Kind::jump_table) {
        if (const std::optional<Value> known = load_from_file(access, address)) {
            return *known;
        }
    }
    Value loaded = made_at(pc, Register::none, is_whole ? state.escaped : RegisterSet{});
    loaded.is_loaded = !address.is_on_stack();
    if (address.base != 0 && access.index == Register::none) {
        // A compiler may check an index, and then load it again.
        loaded.number = mixed(mixed(address.base, address.bits()), std::min<unsigned>(access.data_size, 4));
    }
    if (access.data_size < 4 && access.signed_size == 0) {
        loaded.limit = (1U << 8 * access.data_size) - 1;
    }
    // Where the model has lost track of sp, or of its distance from a slot, the load may be a restore.
    const bool is_through_frame = access.base == Register::sp || access.base == Register::fp;
    const bool is_exact = address.is_entry_of(Register::sp);
    if (is_whole && is_through_frame && !is_exact && address.all_traces().contains(Register::sp)) {
        for (const StackSlot& slot : state.slots()) {
            loaded.traces |= slot.base != address.base ? slot.value.all_traces() : RegisterSet{};
        }
    }
    return loaded;
}

std::optional<Value> Evaluator::load_from_file(const MemoryAccess& access, const Value& address) {
    const bool is_indexed = address.kind == Value::Kind::jump_table;
    const JumpTable index = is_indexed ? table_of(address) : JumpTable{.origin = address.address()};
    const Region* region = view_->region_at(index.origin);
    const bool is_variable = region != nullptr && region->is_writable;
    if (index.start || index.is_subtracted || access.data_size > 8 || is_vector(access.data[0]) ||
        (is_variable && (!is_indexed || access.data_size != 8))) {
        return std::nullopt;
    }
    const JumpTable table{.start = index.origin,
                          .step = std::max<std::uint32_t>(index.step, access.data_size),
                          .count = index.step >= access.data_size ? index.count : 0,
                          .entry_size = access.data_size,
                          .is_signed = access.signed_size != 0};
    if (is_indexed) {
        return region != nullptr ? std::optional(as_value(table)) : std::nullopt;
    }
    if (const auto pointer = access.data_size == 8 ? view_->pointer_at(table.start) : std::nullopt) {
        return placed(Value::of_address(*pointer));
    }
    // What a relocation that abide does not apply would fill in, such as a slot for a thread's variable, is zero.
    const std::uint64_t bits = table.target(*view_, 0).value_or(Address{}).value;
    const std::uint64_t cut = access.signed_size == 4 ? static_cast<std::uint32_t>(bits) : bits;
    return bits != 0 && !address.is_loaded ? std::optional(Value::of_constant(cut)) : std::nullopt;
}

} // namespace abide
