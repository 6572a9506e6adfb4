#include "harness/grade/leaks.hpp"

namespace abide {
namespace {

/// Any word that points into a live block counts as a pointer to it.
std::set<const HeapBlock*> reachable_blocks(const HeapBlocks& heap, const Machine& machine,
                                            const std::vector<std::vector<std::byte>>& roots) {
    std::vector<std::span<const std::byte>> waiting(roots.begin(), roots.end());
    const auto add = [&](AddressRange range) {
        waiting.push_back(
            machine.memory.bytes(range.start, machine.memory.accessible(range.start, range.size(), Access::read)));
    };
    const Module& program = machine.modules.executable();
    for (const Segment& segment : program.image->plan().segments) {
        if (segment.permissions.write) {
            add({program.slid(segment.range.start).rounded_up(sizeof(Address)), program.slid(segment.range.end)});
        }
    }
    std::set<const HeapBlock*> reached;
    while (!waiting.empty()) {
        std::span<const std::byte> words = waiting.back();
        waiting.pop_back();
        for (Address pointer; words.size() >= sizeof pointer; words = words.subspan(sizeof pointer)) {
            std::memcpy(&pointer, words.data(), sizeof pointer);
            if (const HeapBlock* block = heap.find({pointer, pointer + 1});
                block != nullptr && !block->is_freed && pointer <= block->bytes.end && reached.insert(block).second) {
                add(block->bytes);
            }
        }
    }
    return reached;
}

} // namespace

std::optional<Story> find_leaks(Checker& checker, const std::optional<std::vector<std::vector<std::byte>>>& handed_back,
                                const std::function<bool(const Location&)>& is_students) {
    if (std::ranges::count(checker.log().findings(), Rule::heap_bounds, &Finding::rule) != 0) {
        return std::nullopt; // A pointer that lies outside its block would make what it points to look lost.
    }
    const Scene scene = checker.scene();
    const auto reached = handed_back ? reachable_blocks(checker.heap(), scene.context.machine, *handed_back)
                                     : std::set<const HeapBlock*>{};
    std::map<Address, std::pair<std::uint64_t, std::uint64_t>> by_call; // Blocks and bytes.
    for (const auto& [end, block] : checker.heap().all()) {
        if (!block.is_freed && block.allocated_at && !reached.contains(&block)) {
            ++by_call[block.allocated_at].first;
            by_call[block.allocated_at].second += block.bytes.size();
        }
    }
    for (const auto& [call, amount] : by_call) {
        if (Location place = scene.locate(call); is_students(place)) {
            return Story{.message = text("{} allocates memory that {}", place.routine(),
                                         handed_back ? "is neither freed nor handed back" : "is never freed"),
                         .location = std::move(place),
                         .label =
                             text("{} in {} from here", counted(amount.second, "byte"), counted(amount.first, "block")),
                         .fix = "free each block once it is no longer needed"};
        }
    }
    return std::nullopt;
}

} // namespace abide
