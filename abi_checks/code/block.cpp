#include "abi_checks/code/block.hpp"

#include <algorithm>
#include <utility>

namespace abide {
namespace {

/// What a general register holds, in terms of the start of the block.
struct RelativeValue {
    Register from = Register::none; ///< sp, x29, pc for a constant address, or none for anything else.
    bool exact = false;
    std::int64_t offset = 0; ///< For pc, the address itself.
};

/// Follows addresses through the registers of one block.
class Values {
public:
    explicit Values(bool is_hand_written) : is_hand_written_(is_hand_written) {
        (*this)[Register::sp] = {Register::sp, true};
        (*this)[Register::fp] = {Register::fp, true};
    }

    RelativeValue& operator[](Register reg) { return values_.at(index_of(reg)); }

    void apply(const Instruction& instruction, Address pc, const AddressSpace& memory) {
        constexpr RegisterSet general = RegisterSet::span(Register::x0, Register::sp);
        const std::optional<Sum> step = instruction.sum ? instruction.sum : step_of_large_frame(instruction);
        const RelativeValue summed = step ? sum(*step, pc) : RelativeValue{};
        const RelativeValue other = other_result(instruction, pc, memory);
        if (instruction.opcode == Opcode::move_constant && !is_hand_written_) {
            last_constant_ = {instruction.d, instruction.immediate.value_or(0)};
        } else if (instruction.writes.contains(last_constant_.first)) {
            last_constant_.first = Register::none;
        }
        for (const Register reg : instruction.writes& general) {
            if (step && step->result == reg) {
                (*this)[reg] = summed;
            } else if (instruction.memory && instruction.memory->base == reg && reg == Register::sp) {
                (*this)[reg].exact = false; // Post-indexed by a register.
            } else {
                (*this)[reg] = other;
            }
        }
    }

private:
    /// GCC makes and frees a frame of more than 4 KiB with `mov x12, #size` and `sub sp, sp, x12`.
    [[nodiscard]] std::optional<Sum> step_of_large_frame(const Instruction& in) const {
        if ((in.opcode != Opcode::add && in.opcode != Opcode::subtract) || in.d != Register::sp ||
            in.n != Register::sp || in.m == Register::none || in.m != last_constant_.first || in.source_size != 64 ||
            in.amount != 0 || last_constant_.second >= gibibyte) {
            return std::nullopt;
        }
        const auto size = static_cast<std::int64_t>(last_constant_.second);
        return Sum{Register::sp, Register::sp, in.opcode == Opcode::add ? size : -size};
    }

    RelativeValue sum(const Sum& sum, Address pc) {
        RelativeValue value =
            sum.source == Register::pc ? RelativeValue{Register::pc, true, pc.distance_from({})} : (*this)[sum.source];
        value.offset = Address{}.moved(value.offset).moved(sum.constant).distance_from({});
        return value;
    }

    RelativeValue other_result(const Instruction& instruction, Address pc, const AddressSpace& memory) {
        if (const auto& access = instruction.memory) {
            const bool is_literal = access->base == Register::pc && access->size == sizeof(Address);
            const auto literal = is_literal ? memory.try_read<std::int64_t>(pc.moved(access->offset)) : std::nullopt;
            return literal ? RelativeValue{Register::pc, true, *literal} : RelativeValue{};
        }
        for (const Register reg : instruction.reads& RegisterSet::span(Register::x0, Register::sp)) {
            if (const Register from = (*this)[reg].from; from == Register::sp || from == Register::fp) {
                return {from};
            }
        }
        return {};
    }

    std::array<RelativeValue, 32> values_{};
    bool is_hand_written_;
    std::pair<Register, std::uint64_t> last_constant_{Register::none, 0};
};

void add_saves(Block& block, Address pc, const MemoryAccess& access, Values& values, RegisterSet savable) {
    if (!access.writes || access.data_size == 0 || access.index != Register::none) {
        return;
    }
    const RelativeValue base = values[access.base];
    if (!base.exact || base.from == Register::pc) {
        return;
    }
    std::int64_t offset = base.offset + access.offset;
    for (const Register reg : access.data) {
        if (savable.contains(reg) && !block.saves.contains(reg)) {
            block.saves.add(reg);
            block.save_sites.push_back({pc, reg, base.from, std::min<std::uint8_t>(access.data_size, 8), offset});
            block.saves_through_fp |= base.from == Register::fp;
        }
        offset += access.data_size;
    }
}

SpSource source_of(RelativeValue sp) {
    if (sp.from == Register::sp) {
        return sp.exact ? SpSource::fixed : SpSource::computed;
    }
    return sp.from == Register::fp ? SpSource::frame_pointer : SpSource::replaced;
}

/// Stubs may use x16 and x17 and nothing else. The first entry of a PLT also pushes x16 and x30 for the resolver.
bool is_stub_instruction(const Instruction& instruction) {
    if (const auto& access = instruction.memory; access && access->writes) {
        return access->data[0] == Register::x16 && access->data[1] == Register::lr;
    }
    return (instruction.writes - RegisterSet{Register::x16, Register::x17}).empty();
}

/// Whether a step may misalign sp, or free a save slot while the routine goes on.
bool has_notable_step(const Block& block, const Platform& platform) {
    std::int64_t level = 0;
    return std::ranges::any_of(block.sp_steps, [&](const SpStep& step) {
        if (!step.level || *step.level % static_cast<std::int64_t>(platform.stack_alignment) != 0) {
            return true;
        }
        return *step.level > std::exchange(level, *step.level) && block.exit != Flow::ret;
    });
}

void add_accesses(Block& block, Address pc, const Instruction& instruction, Values& values) {
    const RegisterSet answerable = standard_pcs.callee_saved | RegisterSet{Register::lr};
    const RegisterSet saved_before = block.saves;
    if (const auto& access = instruction.memory) {
        add_saves(block, pc, *access, values, answerable - block.writes);
        if (access->reads && (access->base == Register::sp || access->base == Register::fp)) {
            block.reloads |= instruction.writes & answerable;
        }
    }
    if (block.origin.author == Author::person) {
        block.reads_first |= (instruction.reads & answerable) - block.writes - (block.saves - saved_before);
        block.loads |= instruction.memory ? instruction.writes & answerable : RegisterSet{};
        block.half_loads = block.half_loads - instruction.writes;
        if (const auto& access = instruction.memory;
            access && access->data_size < 8 && (access->base == Register::sp || access->base == Register::fp)) {
            block.half_loads |=
                RegisterSet{access->data[0], access->data[1]} & instruction.writes & standard_pcs.callee_saved;
        }
    }
    block.writes |= overwritten_by(instruction) & answerable;
}

/// `adr x30, 1f; b routine; 1:` is a call. A compiler's `adr x30` is the base of a jump table.
Address link_by_hand(const Block& block, RelativeValue link, const AddressSpace& memory) {
    const Address target = Address{}.moved(link.offset);
    const bool jumps =
        block.exit == Flow::jump || (block.exit == Flow::indirect_jump && block.exit_register != Register::lr);
    const bool is_plausible = block.origin.author == Author::person ? memory.accessible(target, 1, Access::execute) != 0
                                                                    : block.exit == Flow::jump && target == block.end();
    return link.exact && link.from == Register::pc && jumps && is_plausible ? target : Address{};
}

bool bypasses_linker(const Block& block, const Provenance& provenance) {
    if (block.exit == Flow::jump || block.exit == Flow::call) {
        return block.origin.author == Author::person &&
               provenance.names_local_label(block.last_instruction(), block.branch_target);
    }
    return block.exit == Flow::indirect_jump || block.exit == Flow::indirect_call;
}

/// A linker adds one only where a branch has a relocation, and so names a symbol that is not local.
bool may_get_veneer(const Block& block, const Provenance& provenance) {
    if (block.origin.author != Author::person || block.steps.empty() || block.bypasses_linker ||
        (block.exit != Flow::jump && block.exit != Flow::call)) {
        return false;
    }
    const Origin callee = provenance.origin_of(block.branch_target);
    return block.branch_target != block.start &&
           (callee.is_global || (callee.entry == Entry::linkable && callee.unit != block.origin.unit));
}

/// A PLT entry jumps through x17 and sets x16, but only for the dynamic linker.
RegisterSet passed_by_trampoline(const Block& block, RegisterSet written) {
    const bool may_be_plt = block.is_stub && block.exit_register == Register::x17 && block.origin.module != nullptr &&
                            block.origin.author != Author::person;
    if (block.exit != Flow::indirect_jump || may_be_plt || block.origin.author == Author::compiler) {
        return {};
    }
    return (written & RegisterSet{Register::x16, Register::x17}) - RegisterSet{block.exit_register};
}

Address last_of_object(const Block& block, const Provenance& provenance) {
    const Address end = block.origin.author == Author::person ? provenance.end_of_object(block.start) : Address{};
    return end && (end < block.end() || (end == block.end() && may_reach_next(block.exit))) ? end - instruction_size
                                                                                            : Address{};
}

bool is_always_checked(const Block& block, std::size_t index) {
    const Step& step = *block.steps[index];
    const Instruction& instruction = step.instruction;
    const auto& access = instruction.memory;
    const bool is_scattered =
        access && (access->count != Register::none || (access->lanes && access->lanes->offsets != Register::none));
    if (is_scattered || (access && (instruction.writes.contains(Register::sp) || access->rounds_down ||
                                    access->base == Register::none))) {
        return true;
    }
    if (!block.origin.tracks_values) {
        return false;
    }
    const bool is_plain_flow = instruction.flow == Flow::next || instruction.flow == Flow::conditional ||
                               (instruction.flow == Flow::jump && !block.may_get_veneer);
    const bool stores_frame_pointer = access && access->writes && std::ranges::count(access->data, Register::fp) != 0;
    // The value flow reads sp at the instruction after one that has moved it.
    const bool follows_sp_move = index != 0 && block.steps[index - 1]->instruction.writes.contains(Register::sp) &&
                                 !moves_sp_by_constant(block.steps[index - 1]->instruction);
    return (!step.transfer.known && !step.is_interpreted) || !is_plain_flow ||
           instruction.writes.contains(Register::sp) || step.passes_pointer.contains(Register::sp) ||
           stores_frame_pointer || follows_sp_move;
}

/// Works out what the tracker has to do when the block starts and when it ends.
void set_duties(Block& block, const Platform& platform) {
    const bool is_checked = block.origin.checks_instructions;
    block.writes |= is_checked || block.origin.trusted ? RegisterSet{} : block.saves;
    const bool is_users = !block.origin.trusted && !block.is_stub;
    const bool uses_registers = !(block.writes | block.saves | block.reads_first).empty();
    block.watched = is_users && (uses_registers || block.writes_fpcr || !block.sp_steps.empty());
    block.only_reads =
        block.origin.author == Author::person && block.writes.empty() && block.sp_steps.empty() && !block.writes_fpcr;
    block.only_writes = !is_checked && block.reloads.empty() && block.sp_steps.empty() && !block.writes_fpcr;
    block.has_known_sp_steps =
        std::ranges::all_of(block.sp_steps, [](const SpStep& step) { return step.level.has_value(); });
    block.only_raises_sp = block.has_known_sp_steps && block.saves.empty() &&
                           std::ranges::is_sorted(block.sp_steps, {}, &SpStep::level) &&
                           std::ranges::all_of(block.sp_steps, [&](const SpStep& step) {
                               return step.level.value_or(0) % static_cast<std::int64_t>(platform.stack_alignment) == 0;
                           });
    block.irregular = block.sp_source != SpSource::fixed || block.last_of_object ||
                      (is_users && (block.writes_fpcr || has_notable_step(block, platform)));
}

void note_reserved_use(Block& block, Address pc, const Instruction& instruction, const Policy& policy) {
    // A context switch may store every register.
    const auto& access = instruction.memory;
    const RegisterSet used =
        instruction.writes | (access && access->writes ? RegisterSet{access->base, access->index} : instruction.reads);
    if (!block.reserved_use && !block.origin.trusted && used.intersects(policy.reserved_in(block.origin))) {
        block.reserved_use = pc;
    }
}

} // namespace

Block summarize_block(const AddressSpace& memory, AddressRange range, const Policy& policy,
                      const Provenance& provenance, StepTable& steps) {
    const Platform& platform = policy.platform;
    Block block{.start = range.start,
                .size = static_cast<std::uint16_t>(range.size()),
                .origin = provenance.origin_of(range.start)};
    if (block.origin.is_go) {
        return block;
    }
    Values values(block.origin.author == Author::person);
    bool could_be_stub = true;
    const bool is_all_checked =
        block.origin.checks_instructions && provenance.origin_of(block.last_instruction()).checks_instructions;
    RegisterSet written;
    for (Address pc = range.start; pc < range.end; pc = pc + instruction_size) {
        const std::uint32_t word = word_at(memory, pc);
        const Instruction instruction = decode(word, pc, memory.vector_size);
        add_accesses(block, pc, instruction, values);
        // Hand-written code may end inside the block.
        if (block.origin.checks_instructions && (is_all_checked || provenance.origin_of(pc).checks_instructions) &&
            block.steps.size() * instruction_size == pc - range.start) {
            block.steps.push_back(&steps.step_for(word, pc, instruction, false));
        }
        values.apply(instruction, pc, memory);
        if (const RelativeValue sp = values[Register::sp]; instruction.writes.contains(Register::sp)) {
            block.sp_steps.push_back({pc, source_of(sp) == SpSource::fixed ? std::optional(sp.offset) : std::nullopt});
        }
        block.writes_fpcr |= instruction.writes_fpcr() && !provenance.may_set_fpcr(pc);
        note_reserved_use(block, pc, instruction, policy);
        written |= instruction.writes;
        block.exit = instruction.flow;
        block.exit_register = instruction.target;
        block.branch_target = instruction.target == Register::none && instruction.flow >= Flow::conditional
                                  ? pc.moved(instruction.distance)
                                  : Address{};
        could_be_stub = could_be_stub && is_stub_instruction(instruction);
    }

    block.sp_source = source_of(values[Register::sp]);

    block.is_stub = could_be_stub && block.exit == Flow::indirect_jump &&
                    (block.exit_register == Register::x16 || block.exit_register == Register::x17);
    // A stub belongs to the call that goes through it.
    block.origin.tracks_values =
        block.origin.tracks_values && (!block.is_stub || block.origin.author == Author::person);
    block.bypasses_linker = bypasses_linker(block, provenance);
    block.may_get_veneer = may_get_veneer(block, provenance);
    block.passed_by_trampoline = passed_by_trampoline(block, written);
    block.last_of_object = last_of_object(block, provenance);
    block.link_by_hand = link_by_hand(block, values[Register::lr], memory);
    block.needs_frame_record = !block.origin.trusted && policy.wants_frame_record_in(block.origin);
    for (std::size_t index = 0; index < block.steps.size(); ++index) {
        if (const Address pc = range.start + index * instruction_size; is_always_checked(block, index)) {
            block.steps[index] = &steps.step_for(word_at(memory, pc), pc, block.steps[index]->instruction, true);
        }
    }
    set_duties(block, platform);
    return block;
}

} // namespace abide
