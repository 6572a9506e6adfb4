#include "abi_checks/analysis/jump_table.hpp"

#include <set>

namespace abide {
namespace {

/// Whether the instruction before may never go on to it, which suggests that it is the target of some jump.
bool follows_a_jump(const CodeView& view, Address label) {
    Address pc = label - instruction_size;
    while (is_padding(instruction_at(view, pc))) {
        pc = pc - instruction_size;
    }
    const Instruction before = instruction_at(view, pc);
    return before.flow >= Flow::jump || !before.is_known() || before.opcode == Opcode::raise_exception;
}

struct TableReader {
    static constexpr std::uint64_t most_entries = 65536;

    const Routines* routines;
    const JumpTable* table;
    AddressRange routine;
    bool is_hand_written;

    [[nodiscard]] bool is_code(Address target) const { return !routines->view().code_around(target).bytes.empty(); }
    [[nodiscard]] bool is_inside(Address target) const {
        return routine.contains(target) && target != routine.start && is_code(target);
    }

    /// None if the index has no bound that fits the table.
    [[nodiscard]] std::map<Address, bool> within_bounds() const {
        // A mask or a byte's range bounds an index too, and says less about a compiler's table than a comparison does.
        if (table->count > most_entries || (!is_hand_written && std::has_single_bit(table->count))) {
            return {};
        }
        std::map<Address, bool> targets;
        for (std::uint64_t index = 0; index < table->count; ++index) {
            // A compiler may have moved a case out of the function, into its cold part.
            const Address target = table->target(routines->view(), index).value_or(Address{});
            if (targets.emplace(target, true).second &&
                !(table->origin && table->start ? is_code(target) : is_inside(target))) {
                return {};
            }
        }
        return targets;
    }

    /// The bytes after a compiler's table are mostly those of the next one, and lead into the middle of blocks. So of
    /// its entries only those count that nothing falls into. The code at any other is reached anyway.
    [[nodiscard]] std::map<Address, bool> up_to_first_misfit(const std::function<bool(Address)>& fits) const {
        constexpr unsigned most_passed_over = 12;
        constexpr unsigned most_repeats = 1024;
        std::map<Address, bool> targets;
        std::set<Address> seen;
        unsigned passed_over = 0;
        unsigned repeats = 0;
        const std::uint64_t count =
            table->count != 0 ? std::min<std::uint64_t>(table->count, most_entries) : most_entries;
        for (std::uint64_t index = 0; index < count && passed_over < most_passed_over && repeats < most_repeats;
             ++index) {
            const std::optional<Address> target = table->target(routines->view(), index);
            if (!target ||
                (index != 0 && is_code(table->start) && routines->at(table->start + index * table->step) != nullptr)) {
                break;
            }
            const bool is_gap = !table->origin && !*target && index != 0;
            if (is_gap || !seen.insert(*target).second) {
                ++repeats;
                continue;
            }
            // Hand-written routines share their tails, and a table among the code may end in padding.
            const bool is_label = is_code(*target) && follows_a_jump(routines->view(), *target);
            const bool may_be_shared =
                is_label && is_code(table->start) && table->origin && !routines->is_declared_entry(*target);
            if ((!is_inside(*target) && !may_be_shared) ||
                (table->start <= *target && *target <= table->start + index * table->step)) {
                break;
            }
            if (!is_label && !is_hand_written && table->origin) {
                ++passed_over;
                continue;
            }
            if (!fits(*target)) {
                break;
            }
            targets[*target] = is_hand_written && is_label;
            passed_over = repeats = 0;
        }
        return targets;
    }
};

} // namespace

std::optional<Address> JumpTable::target(const CodeView& view, std::uint64_t index) const {
    const Address place = start + index * step;
    std::optional<std::uint64_t> entry = start ? view.number_at(place, entry_size) : place.value;
    if (const auto pointer = entry_size == sizeof(Address) ? view.pointer_at(place) : std::nullopt) {
        entry = pointer->value;
    }
    if (!entry) {
        return std::nullopt;
    }
    const unsigned unused = is_signed ? 64 - 8U * entry_size : 0;
    const auto distance = static_cast<std::uint64_t>(static_cast<std::int64_t>(*entry << unused) >> unused) << shift;
    return is_subtracted ? origin - distance : origin + distance;
}

std::map<Address, bool> read_targets(const Routines& routines, const JumpTable& table, AddressRange routine,
                                     bool is_hand_written, const std::function<bool(Address)>& fits) {
    const TableReader reader{&routines, &table, routine, is_hand_written};
    std::map<Address, bool> targets = reader.within_bounds();
    return targets.empty() && table.start ? reader.up_to_first_misfit(fits) : targets;
}

} // namespace abide
