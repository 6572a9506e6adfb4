// SVE's loads and stores, and the copies and fills of MOPS.
//
// SVE's elements pass through a buffer in which they lie as in memory. Nothing is stored, and no register changes,
// until every active lane is known to be within reach.
#include "emulator/a64/touched_bytes.hpp"
#include "emulator/engine/interpreter/lanes.hpp"

namespace abide::interpreter {
namespace {

using Layout = LaneAccess::Layout;
using Faults = LaneAccess::Faults;

// NOLINTBEGIN(bugprone-unchecked-optional-access): `prepare_memory` has looked
const MemoryAccess& access_of(const Operation& operation) {
    return *operation.in.memory;
}
const LaneAccess& lanes_of(const Operation& operation) {
    return *operation.in.memory->lanes;
}
// NOLINTEND(bugprone-unchecked-optional-access)

void move_whole_register(Interpreter& core, const Operation& operation) {
    const MemoryAccess& access = access_of(operation);
    const AddressRange bytes = access.range(core.state, {});
    const Register reg = access.writes ? operation.in.n : operation.in.d;
    if (!core.reach(bytes, access.writes ? Access::write : Access::read)) {
        return;
    }
    std::byte* host = core.on_host(bytes.start);
    if (access.writes) {
        std::memcpy(host,
                    is_predicate(reg) ? static_cast<const void*>(&core.state.predicate(reg))
                                      : core.vector(reg, operation.segments),
                    access.size);
    } else if (is_predicate(reg)) {
        std::memcpy(&core.state.predicate(reg), host, access.size);
    } else {
        std::memcpy(core.result.data(), host, access.size);
        core.set_vector(reg, core.result.data(), operation.segments);
    }
}

/// From the buffer, as `n`, to the lanes of a register. `amount` is the number of registers that share the buffer.
template <typename Element, typename Lane>
void spread_elements(const KernelOperands& operands) {
    constexpr unsigned count = segment_size / sizeof(Lane);
    const unsigned stride = sizeof(Element) == sizeof(Lane) ? operands.amount : 1;
    for (unsigned segment = 0; segment < operands.segments; ++segment) {
        std::array<Lane, count> lanes;
        for (unsigned lane = 0; lane < count; ++lane) {
            lanes[lane] = static_cast<Lane>(
                get<Element>(operands.n, (segment * count + lane) * stride)); // NOLINT(bugprone-signed-char-misuse)
        }
        put(operands.result, segment, lanes);
    }
}

template <typename Element, typename Lane>
void pack_elements(const KernelOperands& operands) {
    constexpr unsigned count = segment_size / sizeof(Lane);
    const unsigned stride = sizeof(Element) == sizeof(Lane) ? operands.amount : 1;
    VectorValue* elements = operands.result;
    for (unsigned segment = 0, segments = operands.segments; segment < segments; ++segment) {
        const auto lanes = get<std::array<Lane, count>>(operands.n, segment);
        for (unsigned lane = 0; lane < count; ++lane) {
            put(elements, (segment * count + lane) * stride, static_cast<Element>(lanes[lane]));
        }
    }
}

/// Null if the lanes lie in memory as they do in the register.
Kernel element_kernel(const Instruction& in, const MemoryAccess& access, const LaneAccess& lanes) {
    if (lanes.element_size == lanes.lane_size && lanes.registers == 1) {
        return nullptr;
    }
    return with_type(8U * lanes.element_size, [&]<typename Element>(Element) {
        return with_type(8U * lanes.lane_size, [&]<typename Lane>(Lane) -> Kernel {
            if constexpr (sizeof(Element) > sizeof(Lane)) {
                return nullptr;
            } else if (access.writes) {
                return pack_elements<Element, Lane>;
            } else {
                return in.is_signed ? spread_elements<std::make_signed_t<Element>, Lane>
                                    : spread_elements<Element, Lane>;
            }
        });
    });
}

/// The place of a register's first element. It need not be aligned, and is only ever used through `get` and `put`.
template <typename Segment>
Segment* elements_of_register(Segment* elements, const LaneAccess& lanes, unsigned index) {
    using Byte = std::conditional_t<std::is_const_v<Segment>, const std::byte, std::byte>;
    return reinterpret_cast<Segment*>(reinterpret_cast<Byte*>(elements) + std::size_t{index} * lanes.element_size);
}

/// Calls `visit` with each active lane's bytes in memory, and their place in the buffer, until it returns false.
/// Returns the lane at which it did, or else the number of lanes.
template <typename Visit>
unsigned visit_active_lanes(Interpreter& core, const Operation& operation, Visit visit) {
    const LaneAccess& lanes = lanes_of(operation);
    const Address start = access_of(operation).range(core.state, {}).start;
    const Source offsets = core.vector(lanes.offsets, operation.segments);
    const Predicate& active = core.state.predicate(lanes.governing);
    auto* buffer = reinterpret_cast<std::byte*>(core.in_memory_order.data());
    for (unsigned lane = 0; lane < lanes.lanes; ++lane) {
        const AddressRange bytes = bytes_of_lane(access_of(operation), lanes, start, offsets, lane);
        if (is_active(active, lane * lanes.lane_size) && !visit(bytes, buffer + lane * bytes.size())) {
            return lane;
        }
    }
    return lanes.lanes;
}

/// An element is too small for a call of memcpy to pay.
void copy_element(std::byte* to, const std::byte* from, std::size_t size) {
    if (size <= sizeof(std::uint64_t) && std::has_single_bit(size)) {
        with_type(8 * static_cast<unsigned>(size), [&]<typename T>(T) { std::memcpy(to, from, sizeof(T)); });
    } else {
        std::memcpy(to, from, size);
    }
}

/// Returns false at a fault.
bool load_lane_by_lane(Interpreter& core, const Operation& operation) {
    const LaneAccess& lanes = lanes_of(operation);
    bool may_fault = lanes.faults != Faults::none;
    std::fill_n(core.in_memory_order.begin(), operation.segments * lanes.registers, VectorValue{});
    const unsigned end = visit_active_lanes(core, operation, [&](AddressRange bytes, std::byte* in_buffer) {
        if (!(may_fault ? core.reach(bytes, Access::read) : core.can_access(bytes, Access::read))) {
            return false;
        }
        copy_element(in_buffer, core.on_host(bytes.start), bytes.size());
        may_fault = lanes.faults == Faults::all;
        return true;
    });
    if (end != lanes.lanes && !may_fault) {
        Predicate& loaded = core.state.predicate(Register::ffr);
        loaded = both(loaded, first_lanes(end * lanes.lane_size));
    }
    return end == lanes.lanes || !may_fault;
}

void commit_loaded(Interpreter& core, const Operation& operation, Source lanes, Register reg) {
    const Predicate active = core.active_lanes(operation);
    if (is_empty(without(operation.all_lanes, active))) {
        return core.set_vector(reg, lanes, operation.segments);
    }
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        put(core.result.data(), segment,
            get<__m128i>(lanes, segment) & as_host_vector(mask_of(active, segment, operation.lane_size)));
    }
    core.set_vector(reg, core.result.data(), operation.segments);
}

void load_lanes(Interpreter& core, const Operation& operation) {
    const LaneAccess& lanes = lanes_of(operation);
    const AddressRange whole = access_of(operation).range(core.state, {});
    // It does no harm to read the inactive lanes too, where they can be read.
    const bool is_in_reach = lanes.layout == Layout::contiguous && core.can_access(whole, Access::read);
    if (!is_in_reach && !load_lane_by_lane(core, operation)) {
        return;
    }
    const Source elements =
        is_in_reach ? reinterpret_cast<Source>(core.on_host(whole.start)) : core.in_memory_order.data();
    if (operation.compute == nullptr) {
        return commit_loaded(core, operation, elements, lanes.first);
    }
    for (unsigned index = 0; index < lanes.registers; ++index) {
        operation.compute({core.result.data(), elements_of_register(elements, lanes, index), nullptr, nullptr,
                           operation.segments, lanes.registers});
        commit_loaded(core, operation, core.result.data(), v_register(index_of(lanes.first) + index));
    }
}

void load_and_repeat(Interpreter& core, const Operation& operation) {
    if (!load_lane_by_lane(core, operation)) {
        return;
    }
    const unsigned period = access_of(operation).size / segment_size;
    for (unsigned segment = 0; segment < operation.segments; ++segment) {
        const bool is_whole = segment < operation.segments - operation.segments % period;
        core.result[segment] = is_whole ? core.in_memory_order[segment % period] : VectorValue{};
    }
    core.set_vector(lanes_of(operation).first, core.result.data(), operation.segments);
}

void load_and_broadcast(Interpreter& core, const Operation& operation) {
    const AddressRange bytes = access_of(operation).range(core.state, {});
    std::uint64_t element = 0;
    if (!is_empty(core.active_lanes(operation))) {
        if (!core.reach(bytes, Access::read)) {
            return;
        }
        copy_element(reinterpret_cast<std::byte*>(&element), core.on_host(bytes.start), bytes.size());
    }
    const auto value =
        static_cast<std::uint64_t>(exact(element, 8U * lanes_of(operation).element_size, operation.in.is_signed));
    commit_loaded(core, operation, core.repeated(in_each_lane(value, operation.lane_size), operation.segments),
                  lanes_of(operation).first);
}

void store_lanes(Interpreter& core, const Operation& operation) {
    const LaneAccess& lanes = lanes_of(operation);
    Source elements = core.vector(lanes.first, operation.segments);
    if (operation.compute != nullptr) {
        for (unsigned index = 0; index < lanes.registers; ++index) {
            operation.compute({elements_of_register(core.in_memory_order.data(), lanes, index),
                               core.vector(v_register(index_of(lanes.first) + index), operation.segments), nullptr,
                               nullptr, operation.segments, lanes.registers});
        }
        elements = core.in_memory_order.data();
    }
    // Mostly the active lanes are the first so many.
    const Predicate active = core.active_lanes(operation);
    const unsigned end = std::min(first_active_byte(without(operation.all_lanes, active)), operation.in.vector_size);
    if (lanes.layout == Layout::contiguous && past_last_active_byte(active) <= end) {
        const Address start = access_of(operation).range(core.state, {}).start;
        const std::size_t size =
            std::size_t{end >> std::countr_zero(lanes.lane_size)} * lanes.element_size * lanes.registers;
        if (size != 0 && core.reach({start, start + size}, Access::write)) {
            std::memcpy(core.on_host(start), elements, size);
        }
        return;
    }
    const auto is_in_reach = [&](AddressRange bytes, std::byte* /*in_buffer*/) {
        return core.reach(bytes, Access::write);
    };
    if (visit_active_lanes(core, operation, is_in_reach) == lanes.lanes) {
        if (operation.compute == nullptr) {
            std::copy_n(elements, operation.segments, core.in_memory_order.begin());
        }
        visit_active_lanes(core, operation, [&](AddressRange bytes, const std::byte* in_buffer) {
            copy_element(core.on_host(bytes.start), in_buffer, bytes.size());
            return true;
        });
    }
}

/// It goes a page at a time and keeps the registers up, so that after a fault it goes on where it was.
void copy_or_fill(Interpreter& core, const Operation& operation) {
    const MemoryAccess& access = access_of(operation);
    const bool copies = access.source != Register::none;
    const auto pointer = [&](Register reg) { return untagged({core.general(reg)}); };
    std::uint64_t left = block_size(core.general(access.count));
    const bool goes_backwards = copies && !operation.in.has(trait::increments) &&
                                pointer(access.source) < pointer(access.base) &&
                                pointer(access.base) - pointer(access.source) < left;
    while (left != 0) {
        const auto room = [&](Address start) {
            return goes_backwards ? (start + left - 1).value % page_size + 1 : page_size - start.value % page_size;
        };
        const std::uint64_t size =
            std::min({left, room(pointer(access.base)), room(pointer(copies ? access.source : access.base))});
        const std::uint64_t skipped = goes_backwards ? left - size : 0;
        const Address from = pointer(access.source) + skipped;
        const Address to = pointer(access.base) + skipped;
        if ((copies && !core.reach({from, from + size}, Access::read)) || !core.reach({to, to + size}, Access::write)) {
            return;
        }
        if (copies) {
            std::memmove(core.on_host(to), core.on_host(from), size);
        } else {
            std::memset(core.on_host(to), static_cast<std::uint8_t>(core.general(operation.in.m)), size);
        }
        left -= size;
        core.set_general(access.count, left);
        for (const Register reg : {access.base, access.source}) {
            core.set_general(reg, core.general(reg) + (goes_backwards ? 0 : size));
        }
    }
    if (operation.in.has(trait::sets_flags)) {
        core.state[Register::nzcv] = 0;
    }
}

} // namespace

bool prepare_memory(Operation& operation) {
    const auto& access = operation.in.memory;
    if (!access) {
        return false;
    }
    if (const auto& lanes = access->lanes) {
        constexpr std::array<Routine, 4> loads_by_layout{load_lanes, load_and_repeat, load_and_broadcast, load_lanes};
        operation.routine = access->writes ? store_lanes : loads_by_layout.at(static_cast<std::size_t>(lanes->layout));
        operation.compute = element_kernel(operation.in, *access, *lanes);
    } else {
        operation.routine = access->count != Register::none ? copy_or_fill : move_whole_register;
    }
    return true;
}

} // namespace abide::interpreter
