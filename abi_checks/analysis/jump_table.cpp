#include "abi_checks/analysis/jump_table.hpp"

namespace abide {
namespace {

/// Whether only a jump can get there, which shows that it is the target of some jump.
bool follows_a_jump(const CodeView& view, Address label) {
    Address pc = label - instruction_size;
    while (is_padding(instruction_at(view, pc))) {
        pc = pc - instruction_size;
    }
    const Flow flow = instruction_at(view, pc).flow;
    return flow == Flow::jump || flow == Flow::indirect_jump || flow == Flow::ret;
}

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
    constexpr std::uint64_t most_entries = 65536;
    const CodeView& view = routines.view();
    const auto is_code = [&](Address target) { return !view.code_around(target).bytes.empty(); };
    const auto is_inside = [&](Address target) {
        return routine.contains(target) && target != routine.start && is_code(target);
    };
    const bool is_of_pointers = !table.origin;
    std::map<Address, bool> targets;

    // A mask or a byte's range bounds an index too, and says less about a compiler's table than a comparison does.
    bool is_bounded =
        table.count != 0 && table.count <= most_entries && (is_hand_written || !std::has_single_bit(table.count));
    for (std::uint64_t index = 0; is_bounded && index < table.count; ++index) {
        // A compiler may have moved a case out of the function, into its cold part.
        const Address target = table.target(view, index).value_or(Address{});
        is_bounded = !targets.emplace(target, true).second ||
                     (is_of_pointers || !table.start ? is_inside(target) : is_code(target));
    }
    if (is_bounded) {
        return targets;
    }
    targets.clear();
    const std::uint64_t count = table.count != 0 ? std::min<std::uint64_t>(table.count, most_entries) : most_entries;
    for (std::uint64_t index = 0; table.start && index < count; ++index) {
        const std::optional<Address> target = table.target(view, index);
        const Address place = table.start + index * table.step;
        if (!target || (index != 0 && routines.at(place) != nullptr)) {
            break;
        }
        const bool is_gap = is_of_pointers && !*target && !targets.empty();
        if (is_gap || targets.contains(*target)) {
            continue;
        }
        if (!is_inside(*target) || !fits(*target)) {
            break;
        }
        targets[*target] = is_hand_written && follows_a_jump(view, *target);
    }
    return targets;
}

} // namespace abide
