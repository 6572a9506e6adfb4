#include "harness/routine/steering.hpp"

#include "harness/routine/generate.hpp"

#include <algorithm>
#include <bit>

namespace abide {
namespace {

/// A loop's later rounds are not followed.
constexpr unsigned most_rounds = 32;
constexpr std::size_t most_proposed = 512;

constexpr unsigned was_equal = 1;
constexpr unsigned was_below = 2;
constexpr unsigned was_above = 4;

std::uint64_t cut_to(std::uint64_t value, unsigned size) {
    return value & static_cast<std::uint64_t>(low_bits(size));
}

std::uint64_t sign_extended(std::uint64_t value, unsigned size) {
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(value << (64 - size)) >> (64 - size));
}

/// Of an integer instruction. A rotation is left out.
std::uint64_t second_operand(const Instruction& instruction, const Cpu& cpu) {
    if (instruction.immediate) {
        return *instruction.immediate;
    }
    const unsigned size = instruction.source_size != 0 ? instruction.source_size : instruction.size;
    std::uint64_t value = instruction.m != Register::none ? cut_to(cpu.read(instruction.m), size) : 0;
    value = instruction.is_signed ? sign_extended(value, size) : value;
    return instruction.shift == Shift::left ? value << instruction.amount : value >> instruction.amount;
}

/// Whether the elements that hold these bytes of a buffer are in its domain.
bool holds_allowed_values(const PartDomain& part, const Buffer& buffer, std::uint64_t offset, std::uint64_t size) {
    const std::uint64_t step = buffer.element->size;
    for (std::uint64_t start = offset - offset % step; start < offset + size; start += step) {
        for (std::size_t leaf = 0; leaf < part.leaves.size(); ++leaf) {
            const Bits bits = read_leaf(std::span(buffer.bytes).subspan(start), part.leaves[leaf]);
            const bool must_be_zero = part.leaves[leaf].type->kind == Type::Kind::pointer;
            // Random floating-point elements are kept tame, so that the order of a sum does not show.
            const bool is_free_real =
                part.leaves[leaf].type->kind == Type::Kind::floating && part.values[leaf].is_everything();
            if (!part.values[leaf].contains(bits, part.leaves[leaf]) || (must_be_zero && bits != 0) || is_free_real ||
                (buffer.is_string && (bits == 0 || start + 1 == buffer.bytes.size()))) {
                return false;
            }
        }
    }
    return true;
}

} // namespace

bool Steering::is_comparison(const Instruction& instruction) {
    switch (instruction.opcode) {
    case Opcode::add:
    case Opcode::subtract:
    case Opcode::bit_and:
        return instruction.has(trait::sets_flags);
    case Opcode::conditional_add:
    case Opcode::conditional_subtract:
    case Opcode::branch_on_zero:
    case Opcode::branch_on_bit:
    case Opcode::float_compare:
        return true;
    default:
        return false;
    }
}

void Steering::see(Address site, const Instruction& instruction, const Cpu& cpu) {
    if (++rounds_[site] > most_rounds) {
        return;
    }
    const auto read = [&](Register reg) { return reg != Register::none ? cpu.read(reg) : 0; };
    const std::uint64_t left = read(instruction.n);
    std::uint64_t right = 0;
    // A test of bits counts as a comparison with the nearest number that has none of them, or else one.
    const auto with_test_of = [&](std::uint64_t mask) {
        return (left & mask) != 0 ? left & ~mask : left | (mask & -mask);
    };
    switch (instruction.opcode) {
    case Opcode::branch_on_zero:
        break;
    case Opcode::branch_on_bit:
        right = with_test_of(std::uint64_t{1} << instruction.amount);
        break;
    case Opcode::bit_and:
        right = with_test_of(instruction.has(trait::inverts) ? ~second_operand(instruction, cpu)
                                                             : second_operand(instruction, cpu));
        break;
    case Opcode::float_compare:
        right = read(instruction.m);
        break;
    case Opcode::add:
    case Opcode::conditional_add:
        right = -second_operand(instruction, cpu);
        break;
    default:
        right = second_operand(instruction, cpu);
    }
    const unsigned size = instruction.size != 0 ? instruction.size : 64;
    log_.push_back({site, cut_to(left, size), cut_to(right, size), size});
}

void Steering::learn(const Input& input) {
    constexpr unsigned most_attempts = 2;
    bool has_news = false;
    std::vector<Record*> records;
    rounds_.clear();
    for (const Compared& each : log_) {
        Record& record = records_[{each.site, rounds_[each.site]++}];
        const unsigned if_unequal = each.left < each.right ? was_below : was_above;
        const unsigned outcome = each.left == each.right ? was_equal : if_unequal;
        has_news = has_news || (record.outcomes & outcome) == 0;
        record.outcomes |= outcome;
        records.push_back(&record);
    }
    for (std::size_t index = 0; has_news && index < log_.size(); ++index) {
        const auto [site, left, right, size] = log_[index];
        Record& record = *records[index];
        if (record.outcomes == (was_equal | was_below | was_above) || record.attempts++ >= most_attempts) {
            continue;
        }
        // Equality is proposed last, and so is tried first.
        for (const auto& [outcome, step] : {std::pair{was_below, ~std::uint64_t{0}}, {was_above, 1}, {was_equal, 0}}) {
            if ((record.outcomes & outcome) == 0) {
                propose_replacing(input, right, cut_to(left - step, size), size);
                propose_replacing(input, left, cut_to(right + step, size), size);
            }
        }
    }
    if (has_news) {
        kept_.push_back(input);
    }
    calls_without_news_ = has_news ? 0 : calls_without_news_ + 1;
    log_.clear();
    rounds_.clear();
}

bool Steering::has_prospects() const {
    const std::uint64_t patience = records_.empty() ? 2 : 64 + 8 * kept_.size();
    return !proposed_.empty() || calls_without_news_ < patience;
}

Input Steering::next(Input fresh) {
    if (!proposed_.empty()) {
        Input input = std::move(proposed_.front());
        proposed_.pop_front();
        input.seed = fresh.seed;
        return input;
    }
    if (kept_.empty() || fresh.arguments.empty() || random_.below(4) == 0) {
        return fresh;
    }
    // An input that has reached something new, with one argument drawn again.
    Input input = kept_[random_.below(kept_.size())];
    const Site site{false, random_.below(input.arguments.size()), 0};
    input.arguments[site.holder] = fresh.arguments[site.holder];
    input.seed = fresh.seed;
    if (const Buffer* buffer = fresh.buffer_at(site)) {
        input.buffers[fresh.index_of(*buffer)].bytes = buffer->bytes;
    }
    return fit_input(*domain_, input) ? input : fresh;
}

void Steering::propose(Input candidate, bool is_guess) {
    if (fit_input(*domain_, candidate)) {
        proposed_.insert(is_guess ? proposed_.end() : proposed_.begin(), std::move(candidate));
        proposed_.resize(std::min(proposed_.size(), most_proposed));
    }
}

void Steering::propose_replacing(const Input& input, std::uint64_t from, std::uint64_t to, unsigned size) {
    constexpr std::size_t most_leaves = 8;
    for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        const PartDomain& part = domain_->parts[index];
        for (std::size_t each = 0; !part.buffer && each < std::min(part.leaves.size(), most_leaves); ++each) {
            const Leaf& leaf = part.leaves[each];
            if (leaf.type->kind == Type::Kind::pointer || leaf.bit_size > 64) {
                continue;
            }
            const auto old = static_cast<std::uint64_t>(read_leaf(input.arguments[index], leaf));
            const bool is_operand = cut_to(old ^ from, std::min(size, leaf.bit_size)) == 0;
            // Otherwise the routine may have added something to the argument, or flipped some of its bits.
            const std::uint64_t difference = sign_extended(to - from, size);
            for (const std::uint64_t value : {old + difference, old ^ from ^ to}) {
                const Bits bits = cut_to(value, leaf.bit_size);
                if (bits != old && part.values[each].contains(bits, leaf) &&
                    (is_operand || leaf.type->is_whole_number())) {
                    Input candidate = input;
                    write_leaf(candidate.arguments[index], leaf, bits);
                    propose(std::move(candidate), !is_operand);
                }
            }
        }
    }
    for (std::size_t index = 0; index < input.buffers.size(); ++index) {
        if (input.buffers[index].direction != Direction::out) {
            propose_in_buffer(input, index, from, to, size);
        }
    }
}

void Steering::propose_in_buffer(const Input& input, std::size_t index, std::uint64_t from, std::uint64_t to,
                                 unsigned size) {
    constexpr unsigned most_places = 4;
    const Buffer& buffer = input.buffers[index];
    const std::string_view contents = as_characters(buffer.bytes);
    for (unsigned width = size; width >= 8; width /= 2) {
        const auto fits = [&](std::uint64_t value) {
            return value == cut_to(value, width) || value == cut_to(sign_extended(value, width), size);
        };
        // The bytes may have been reversed after the load.
        for (const bool is_reversed : {false, true}) {
            const auto in_memory = [&](std::uint64_t value) {
                return std::bit_cast<std::array<char, 8>>(is_reversed ? __builtin_bswap64(value) >> (64 - width)
                                                                      : value);
            };
            const std::array<char, 8> wanted = in_memory(from);
            const std::string_view needle(wanted.data(), width / 8);
            std::size_t place =
                fits(from) && fits(to) && (width > 8 || !is_reversed) ? contents.find(needle) : std::string_view::npos;
            for (unsigned count = 0; place != std::string_view::npos && count < most_places; ++count) {
                Input candidate = input;
                std::memcpy(&candidate.buffers[index].bytes[place], in_memory(to).data(), needle.size());
                if (holds_allowed_values(domain_->parts[buffer.part], candidate.buffers[index], place, needle.size())) {
                    propose(std::move(candidate), false);
                }
                place = contents.find(needle, place + needle.size());
            }
        }
    }
}

} // namespace abide
