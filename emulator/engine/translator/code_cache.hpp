// The translated blocks, and the links between them.
//
// An edge is a way out of a block. At first its jump leads to an exit stub. Linking points it at the next block
// instead, or, for an indirect branch, enters the target in a small hash table of that branch's own. A block is
// translated just before it first runs, so its code mostly lands right after the jump that leads to it, and that jump
// is then dropped.
//
// When code changes, the edges into its page are unlinked. Its translations stay in the buffer, so that one which is
// running can come to its end. They are freed only when the whole buffer is.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/engine/translator/inline_checks.hpp"
#include "emulator/engine/translator/runtime.hpp"
#include "support/page_map.hpp"

#include <deque>
#include <memory_resource>
#include <tsl/robin_set.h>

namespace abide::x64 {

struct Translation {
    AddressRange range;
    InlineChecks::BlockName name;
    Code entry = nullptr;
    Code body = nullptr; ///< Past the inline checks of the block's entry.
};

/// With open addressing. Generated code reads the first two members.
struct TargetTable {
    struct Entry {
        Address target;
        const std::uint8_t* code = nullptr;
    };
    static constexpr std::uint32_t hash_factor = 0x2545'f491;
    static constexpr unsigned hash_shift = 12;

    Entry* entries = nullptr;
    std::uint32_t offset_mask = 0; ///< For a hash, to give an entry's offset in bytes.
    std::uint32_t count = 0;
};

struct Edge {
    const Translation* from = nullptr;
    Address target; ///< Unless it has a table.
    Code stub = nullptr;
    Jump jump;
    TargetTable* table = nullptr;
    Edge* other_way = nullptr; ///< Of a conditional jump that can change places with the jump after it.
    Flow flow = Flow::next;
    bool is_after_call = false; ///< It leads from a call that has returned to the instruction after it.
    bool is_linked = false;
    bool is_jump_replaced = false; ///< By the code that was written for the edge.
};

class CodeCache {
public:
    CodeCache(Assembler& assembler, const Runtime& runtime) : as_(&assembler), runtime_(&runtime) {
        by_key_.max_load_factor(fullest_table);
    }

    /// Null does not mean that there is none.
    [[nodiscard]] const Translation* any_variant(Address start) {
        const Translation* found = recent(start);
        return found != nullptr ? found : find(start, 0);
    }
    [[nodiscard]] const Translation* find(Address start, std::uint32_t variant);
    /// Returns its index. It is found only after `publish`.
    std::uint32_t add_translation(AddressRange range, InlineChecks::BlockName name);
    void publish(const Translation& translation);
    [[nodiscard]] Translation& translation(std::uint32_t index) { return translations_[index]; }

    /// Makes its exit stub too. The caller writes its jump.
    Edge& add_edge(Edge edge);
    [[nodiscard]] Edge& edge(std::uint32_t index) { return edges_[index]; }
    /// Writes the look-up of the target in rax.
    void write_indirect_jump(Edge& edge);

    [[nodiscard]] static bool is_linked(const Edge& edge, Address target);
    /// If the edge's jump is the last code so far, takes it back, so that what is written next replaces it.
    bool take_back_jump(Edge& edge);
    /// `code` is null if it has replaced the edge's jump.
    void link(Edge& edge, Address target, const std::uint8_t* code);
    void forget(AddressRange range);

    /// The host code from here on, up to the next call, belongs to that instruction.
    void note_instruction(ExitRecord place) { instructions_.emplace_back(as_->here(), place); }
    [[nodiscard]] ExitRecord instruction_at(const std::uint8_t* code) const;

private:
    /// What a translation is found by. A translation converts to its key, so `by_key_` need not store keys.
    struct Key {
        Key(Address first, std::uint32_t number) : start(first), variant(number) {}
        Key(const Translation* translation) : Key(translation->range.start, translation->name.variant) {}

        Address start;
        std::uint32_t variant;
    };
    struct HashOfKey {
        std::size_t operator()(Key key) const {
            return (key.start.value + (std::size_t{key.variant} << 20)) * 0x9e37'79b9'7f4a'7c15 >> 32;
        }
    };
    struct SameKey {
        using is_transparent = void; // NOLINT(readability-identifier-naming)

        bool operator()(Key one, Key other) const { return one.start == other.start && one.variant == other.variant; }
    };
    struct Page {
        std::vector<const Translation*> translations;
        std::vector<std::pair<Edge*, Address>> links; ///< Into the page, each with its target.
    };
    static constexpr std::size_t recent_count = 4096;
    static constexpr float fullest_table = 0.8F;

    static std::size_t slot_of(Address start) { return start.value / instruction_size % recent_count; }
    [[nodiscard]] const Translation* recent(Address start) const {
        const Translation* found = recent_[slot_of(start)];
        return found != nullptr && found->range.start == start ? found : nullptr;
    }
    static TargetTable::Entry& entry_for(const TargetTable& table, Address target);
    void resize_table(Edge& edge, std::uint32_t size);

    Assembler* as_;
    const Runtime* runtime_;
    std::pmr::monotonic_buffer_resource arena_;
    std::pmr::deque<Translation> translations_{&arena_};
    std::pmr::deque<Edge> edges_{&arena_};
    /// It stores the hashes, so that a search reads only the translation that it finds.
    tsl::robin_set<const Translation*, HashOfKey, SameKey, std::allocator<const Translation*>, true> by_key_;
    PageMap<Page> pages_;
    std::pmr::deque<std::pair<const std::uint8_t*, ExitRecord>> instructions_{&arena_};
    std::array<const Translation*, recent_count> recent_{};
};

} // namespace abide::x64
