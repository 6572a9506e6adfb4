// The engine does an atomic instruction as a load and a store, which is atomic only within one host process. So the
// processes that can write the same shared memory take turns at it: one takes its turn when the engine first asks for
// such a page, and ends it when the engine stops, at the latest at the end of a time slice.
#pragma once

#include "support/file.hpp"

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace abide {

/// The same for all mappings of the file or the System V segment, in any process. A new one if both are -1.
std::uint64_t share_key_of(int descriptor, int segment);

class SharedMemoryTurns {
public:
    /// If it has to wait, it first ends the turns that it has and calls `on_release`.
    void take(std::uint64_t key, const std::function<void()>& on_release);
    /// Ends all turns, and says whether there were any.
    bool release();

private:
    std::vector<std::uint64_t> held_;
};

} // namespace abide
