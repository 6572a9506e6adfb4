// Learns of glibc's heap by watching the entries of malloc and its kin, and the places to which they return.
//
// The library's own calls count too. Otherwise a block that getline has replaced, or that strdup has reused, would be
// judged by what it once was. Any other allocator lays out its blocks in its own way, and is left alone.
#pragma once

#include "abi_checks/rules/scene.hpp"
#include "abi_checks/state/heap_blocks.hpp"

namespace abide {

class MallocCalls {
public:
    /// Returns whether the module holds glibc's malloc.
    bool add(const Module& module);
    [[nodiscard]] bool has_found_malloc() const { return !entries_.empty(); }
    [[nodiscard]] bool is_entry(Address block) const {
        return around_entries_.contains(block) && entries_.contains(block.value);
    }
    /// For the block that is about to run.
    void on_block(const Scene& scene);
    // Its two halves, for generated code. `site` is the user's call.
    void on_arrival(RuleContext& context, Address block);
    void on_entry(RuleContext& context, Address entry, Address site);
    [[nodiscard]] bool is_free(Address entry) const { return entries_.at(entry.value) == Kind::free; }
    void forget_open_calls() { open_.clear(); }

    enum class Kind : std::uint8_t {
        malloc,
        calloc,
        realloc,
        memalign,
        posix_memalign,
        whole_pages,
        usable_size,
        free
    };

private:
    struct OpenCall {
        Kind kind;
        Address return_address;
        Address sp; ///< Tells the threads apart.
        Address site;
        Address first_argument;
        std::uint64_t size = 0;
        std::optional<HeapBlock> old; ///< What realloc or malloc_usable_size was given.
    };

    static void finish(RuleContext& context, const OpenCall& call);

    std::unordered_map<std::uint64_t, Kind> entries_;
    AddressRange around_entries_;
    std::vector<OpenCall> open_;
};

/// The call in the user's code that has led to the scene, or null if there is none.
Address users_call(const Scene& scene);
/// The same for a frame with these two members.
Address users_call(const Block& call_site, const Block* left_by);

} // namespace abide
