// What the interpreter's instructions, SVE's above all, do to the undefined bits.
//
// They have no transfer rules. A computation is run with several values in the undefined bits, to see which results
// change. A load or a store moves the marks of its active lanes, and an inactive lane touches nothing.

#include "abi_checks/values/value_flow.hpp"
#include "emulator/a64/touched_bytes.hpp"
#include "emulator/engine/interpreter/trials.hpp"

#include <algorithm>

namespace abide {

using interpreter::RegisterBits;

void ValueFlow::compute_by_trials(const Step& next, Address pc) {
    const Instruction& instruction = next.instruction;
    std::vector<RegisterBits> sources;
    for (const Register member : next.reads & registers_.undefined()) {
        const Register reg = member == Register::sp ? Register::nzcv : member;
        sources.push_back({reg, registers_.get_scalable(reg).bits});
    }
    for (unsigned number = 0; number < predicate_count; ++number) {
        const Register reg = p_register(number);
        if ((instruction.reads_predicates & registers_.undefined_predicates() & predicate_bit(reg)) != 0) {
            sources.push_back({reg, registers_.get_scalable(reg).bits});
        }
    }
    std::vector<RegisterBits> results;
    Taint taint;
    if (!sources.empty() && (!next.writes.empty() || instruction.writes_predicates != 0)) {
        interpreter::Trials& trials = run_->trials();
        const std::uint32_t word = word_at(run_->machine.memory, pc);
        results = trials.dependent_bits(word, sources);
        auto blamed = sources.begin();
        while (!results.empty() && blamed + 1 != sources.end() && trials.dependent_bits(word, {&*blamed, 1}).empty()) {
            ++blamed;
        }
        taint = registers_.get_scalable(blamed->reg).taint;
        taint.has_moved = true;
        taint.first_reader = taint.first_reader ? taint.first_reader : pc;
    }
    frame_is_exposed_ = frame_is_exposed_ || next.passes_pointer.intersects(pointers_);
    note_writes(next, pc);
    registers_.define_predicates(instruction.writes_predicates);
    for (const RegisterBits& result : results) {
        registers_.set_scalable(result.reg, {result.bits, taint});
    }
}

std::vector<ValueFlow::LaneMove> ValueFlow::lane_moves(const Instruction& instruction, Address pc) const {
    const Cpu& cpu = run_->machine.cpu;
    const MemoryAccess access = instruction.memory.value_or(MemoryAccess{});
    const AddressRange whole = access.range(cpu, pc);
    std::vector<LaneMove> moves;
    if (!access.lanes) {
        for (unsigned offset = 0; offset < access.size; offset += segment_size) {
            moves.push_back({access.writes ? instruction.n : instruction.d,
                             offset,
                             {whole.start + offset, std::min(whole.start + offset + segment_size, whole.end)}});
        }
        return moves;
    }
    const LaneAccess& lanes = *access.lanes;
    const ScalableVector offsets =
        lanes.offsets != Register::none ? cpu.read_scalable(lanes.offsets) : ScalableVector{};
    for (unsigned lane = 0; lane < instruction.lanes - instruction.lanes % lanes.lanes; ++lane) {
        if (!is_active(cpu.predicate(lanes.governing), lane % lanes.lanes * lanes.lane_size)) {
            continue;
        }
        Address element = bytes_of_lane(access, lanes, whole.start, offsets.data(), lane % lanes.lanes).start;
        for (unsigned index = 0; index < lanes.registers; ++index, element = element + lanes.element_size) {
            moves.push_back({v_register(index_of(lanes.first) + index),
                             lane * lanes.lane_size,
                             {element, element + lanes.element_size}});
        }
    }
    return moves;
}

/// As `use` does, for a predicate or a whole vector.
void ValueFlow::use_lanes(const Scene& scene, Register reg, const ScalableVector& bits, const Use& how) {
    const ScalableUndefined found = registers_.get_scalable(reg);
    const auto is_disjoint = [](const VectorValue& one, const VectorValue& other) {
        return ((one[0] & other[0]) | (one[1] & other[1])) == 0;
    };
    if (!std::ranges::equal(found.bits, bits, is_disjoint)) {
        Use through = how;
        through.reg = reg;
        report(scene, {1, found.taint}, through);
        registers_.set_scalable(reg, {});
    }
}

void ValueFlow::use_lane_addresses(const Scene& scene, const LaneAccess& lanes, Address pc) {
    if (registers_.has_undefined_bits(lanes.governing)) {
        const Predicate deciding = first_lanes(lanes.lanes * lanes.lane_size, lanes.lane_size);
        use_lanes(scene, lanes.governing, {{{deciding[0], deciding[1]}, {deciding[2], deciding[3]}}},
                  {Use::Kind::lanes, pc});
    }
    if (registers_.has_undefined_bits(lanes.offsets)) {
        // The low half of an offset counts in every form.
        constexpr unsigned size = sizeof(std::uint32_t);
        ScalableUndefined active;
        for (unsigned lane = 0; lane < lanes.lanes; ++lane) {
            if (is_active(scene.cpu().predicate(lanes.governing), lane * lanes.lane_size)) {
                active.add_bytes(lane * lanes.lane_size, size, {low_bits(8 * size)});
            }
        }
        use_lanes(scene, lanes.offsets, active.bits, {Use::Kind::address, pc});
    }
}

void ValueFlow::access_interpreted(const Scene& scene, const Step& next, const MemoryAccess& access, Address pc) {
    if (access.lanes) {
        use_lane_addresses(scene, *access.lanes, pc);
    }
    const std::vector<TouchedBytes> touched = touched_bytes(access, scene.cpu(), pc);
    if (!touched.empty() || !access.lanes) {
        use_address(scene, access, pc);
    }
    for (const TouchedBytes& each : touched) {
        if (each.are_written) {
            // The count of a copy may be wild.
            const Address start = each.bytes.start;
            store(scene, next, access, pc,
                  {start, start + scene.memory().accessible(start, each.bytes.size(), Access::write)});
        }
    }
    if (access.writes) {
        return note_writes(next, pc);
    }
    load_lanes(next, access, pc);
}

void ValueFlow::load_lanes(const Step& next, const MemoryAccess& access, Address pc) {
    const bool is_gather = access.lanes && access.lanes->offsets != Register::none;
    std::map<Register, ScalableUndefined> loaded;
    if (is_gather ? memory_.may_be_undefined({{}, address_space_end})
                  : !memory_.is_defined(access.range(run_->machine.cpu, pc))) {
        for (const LaneMove& move : lane_moves(next.instruction, pc)) {
            Undefined part = memory_.get(move.bytes);
            part.taint.has_moved = true;
            loaded[move.reg].add_bytes(move.in_register, static_cast<unsigned>(move.bytes.size()), part);
        }
    }
    note_writes(next, pc);
    // A load that may stop early only clears bits of FFR, which so stays as undefined as it was.
    registers_.define_predicates(predicate_bit(next.instruction.d));
    for (const auto& [reg, value] : loaded) {
        registers_.set_scalable(reg, value);
    }
}

} // namespace abide
