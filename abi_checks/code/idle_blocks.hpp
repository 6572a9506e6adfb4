#pragma once

#include "abi_checks/code/block_cache.hpp"

#include "emulator/cpu.hpp"
#include <unordered_map>

namespace abide {

/// Finds the busy blocks in which the tracker has nothing to do, so that they can run without the engine's hook.
///
/// Such a block moves no sp, saves and restores nothing, and is no end of a call or a return. Each callee-saved
/// register that it writes is on record along every way that leads there. A way that opens later begins at a block that
/// has the hook: one that has not run yet, or the target of an indirect branch, which the engine translates apart.
/// If that block finds less on record than it ever did, those after it get their hooks back in time.
class IdleBlocks {
public:
    IdleBlocks(Cpu& cpu, BlockCache& blocks) : cpu_(&cpu), blocks_(&blocks) {}

    /// The block is about to run for the first time, and the frame has no first write of the `unwritten` registers
    /// after it.
    void note_first_run(Block& block, RegisterSet unwritten);
    /// The same for a later run, where some of those were `Block::assumed_written`.
    void note_new_way(Block& block, RegisterSet unwritten);
    /// The block has run another `Block::lap` times. Returns whether taking hooks away now pays for translating again.
    bool note_lap(Block& block);
    /// With `keeps_loops`, each loop keeps a hook, at which a time slice can end.
    std::vector<Address> choose(bool keeps_loops);

private:
    struct Ways {
        RegisterSet unwritten;     ///< On some way to the address.
        bool ends_passage = false; ///< A block that leads here leaves the tracker something to do.
        bool is_busy = false;
        bool is_chosen = false;
        bool keeps_time = false; ///< It is the one hook of a loop.
    };

    [[nodiscard]] static bool is_idle(const Block& block, const Ways& ways);

    [[nodiscard]] bool closes_loop(const Block& block) const;
    void catch_up();
    void follow_ways(const Block& block, RegisterSet unwritten);

    Cpu* cpu_;
    BlockCache* blocks_;
    std::unordered_map<std::uint64_t, Ways> ways_;
    std::vector<std::pair<const Block*, RegisterSet>> new_ways_; ///< Not followed yet. A short run never needs them.
    std::vector<Address> busy_;
    std::uint64_t laps_ = 0;
    std::uint64_t patience_ = 1; ///< Grows, since each round of translations takes memory too.
    std::uint64_t known_blocks_ = 0;
    std::uint64_t known_bytes_ = 0;
    std::uint64_t bytes_translated_again_ = 0;
};

} // namespace abide
