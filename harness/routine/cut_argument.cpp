#include "harness/routine/cut_argument.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Where a value comes from.
struct Descent {
    std::optional<std::size_t> parameter;
    Address cut; ///< Null if it is still whole.
    Register cut_register = Register::none;
};

bool keeps_value(std::uint64_t value, bool extends_sign) {
    return value == (extends_sign ? static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(value)})
                                  : static_cast<std::uint32_t>(value));
}

/// Whether the instruction takes only the low 32 bits of the register, and so changes its value.
bool cuts(const Instruction& instruction, Register reg, std::uint64_t value) {
    if (instruction.size == 32) {
        return !keeps_value(value, false);
    }
    const bool takes_word =
        (instruction.opcode == Opcode::move_field && instruction.field.from == 0 && instruction.field.width == 32) ||
        (instruction.opcode == Opcode::bit_and && instruction.immediate == 0xffff'ffffU) ||
        (instruction.source_size == 32 &&
         (reg == instruction.m || (instruction.opcode == Opcode::multiply && reg == instruction.n)));
    return takes_word && !keeps_value(value, instruction.is_signed);
}

class DescentTracker {
public:
    explicit DescentTracker(const Signature& signature) : signature_(&signature) {}

    void see(Address pc, const Instruction& instruction, const Cpu& cpu) {
        if (!std::exchange(has_begun_, true)) {
            mark_arguments(cpu.read_address(Register::sp));
        }
        if (instruction.memory) {
            return follow_access(pc, instruction, *instruction.memory, cpu);
        }
        Descent result;
        for (const Register reg : instruction.reads& general) {
            result = more_telling(result, through(pc, reg, cuts(instruction, reg, cpu.read(reg))));
        }
        for (const Register reg : instruction.writes& general) {
            registers_[reg] = result;
        }
    }

    /// Of the address of the last access.
    [[nodiscard]] const Descent& of_last_address() const { return last_address_; }

private:
    static constexpr RegisterSet general = RegisterSet::span(Register::x0, Register::lr);

    static Descent more_telling(const Descent& one, const Descent& other) {
        return one.cut || (one.parameter && !other.cut) ? one : other;
    }

    Descent through(Address pc, Register reg, bool is_cut_here) {
        const Descent descent = registers_[reg];
        return descent.parameter && !descent.cut && is_cut_here ? Descent{descent.parameter, pc, reg} : descent;
    }

    void mark_arguments(Address sp) {
        for (std::size_t index = 0; index < signature_->layout.arguments.size(); ++index) {
            const Type& type = *signature_->prototype.parameters[index].type;
            if (type.size == sizeof(Address) && (type.is_whole_number() || type.kind == Type::Kind::pointer)) {
                const Piece& piece = signature_->layout.arguments[index].pieces.front();
                (piece.reg != Register::none ? registers_[piece.reg] : memory_[sp + piece.stack_offset]) = {index};
            }
        }
    }

    void follow_access(Address pc, const Instruction& instruction, const MemoryAccess& access, const Cpu& cpu) {
        const bool cuts_index = access.extend != Extend::none && access.index != Register::none &&
                                !keeps_value(cpu.read(access.index), access.extend == Extend::sign_from_32);
        last_address_ = more_telling(registers_[access.base], through(pc, access.index, cuts_index));
        const Descent stepped = more_telling(registers_[access.base], registers_[access.step]);
        const Address start = access.range(cpu, pc).start;
        for (std::size_t index = 0; index < access.data.size(); ++index) {
            const Register reg = access.data.at(index);
            const Address place = start + index * access.data_size;
            if (reg > Register::lr) {
                continue;
            }
            if (access.writes) {
                memory_[place] = through(pc, reg, access.data_size == 4 && !keeps_value(cpu.read(reg), false));
            } else if (const auto stored = memory_.find(place); stored != memory_.end()) {
                registers_[reg] = stored->second;
                registers_[reg] = through(pc, reg, access.data_size == 4);
            } else {
                registers_[reg] = {};
            }
        }
        if (!instruction.loads(access.base) || access.step != Register::none) {
            registers_[access.base] = stepped;
        }
    }

    const Signature* signature_;
    bool has_begun_ = false;
    std::map<Register, Descent> registers_;
    std::map<Address, Descent> memory_;
    Descent last_address_;
};

/// Whether the page would be at or next to one of the buffers, if its upper 32 bits were right.
bool misses_by_upper_half(Address page, const GivenBuffers& buffers) {
    return std::ranges::any_of(buffers.all, [&](const GivenBuffer& buffer) {
        const Address first = buffer.bytes.start - 2 * page_size;
        return !buffer.neighbourhood.contains(page) &&
               static_cast<std::uint32_t>(page - first) <= buffer.bytes.size() + 3 * page_size;
    });
}

} // namespace

void blame_cut_argument(const Bench& bench, const Signature& signature, const Input& input,
                        std::uint64_t most_instructions, unsigned vector_size, RunResult& result) {
    const std::optional<Fault>& fault = result.ending.fault;
    if (!result.last_moment || !fault || fault->kind != Fault::Kind::memory || fault->access == Access::execute) {
        return;
    }
    const Silence silence;
    const std::unique_ptr<Session> session = bench.load_unwatched(true);
    session->set_vector_size(vector_size);
    DescentTracker tracker(signature);
    session->set_hook(
        {[](const Instruction&) { return true; },
         [&](Address pc, const Instruction& instruction) { tracker.see(pc, instruction, session->machine().cpu); }});
    const Observation seen = session->call(signature, input, most_instructions);
    const Descent& descent = tracker.of_last_address();
    session->inspect([&](Checker& checker, const Locator& locator) {
        if (seen.returned || !descent.cut || !descent.parameter ||
            !misses_by_upper_half(fault->page, *checker.buffers())) {
            return;
        }
        Story& story = *result.last_moment;
        const Parameter& parameter = signature.prototype.parameters[*descent.parameter];
        if (story.location.address != descent.cut) {
            story.notes.push_back(text("the crash comes at {}", story.location.brief()));
        }
        story.location = locator.locate(descent.cut);
        story.operand = descent.cut_register;
        story.label =
            text("keeps only the low 32 bits of {}", signature.prototype.name_of_parameter(*descent.parameter));
        story.fix = text("a {} has 64 bits: use x registers here, not w registers", parameter.type->name);
    });
}

} // namespace abide
