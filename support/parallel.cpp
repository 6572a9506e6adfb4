#include "support/parallel.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

namespace abide {

void for_each_on_all_cores(std::size_t count, const std::function<void(std::size_t)>& work) {
    constexpr std::size_t least_for_a_thread = 8;
    std::atomic<std::size_t> next = 0;
    const auto take_turns = [&] {
        for (std::size_t number = next++; number < count; number = next++) {
            work(number);
        }
    };
    std::vector<std::future<void>> others;
    while (others.size() + 1 < std::min<std::size_t>(std::thread::hardware_concurrency(), count / least_for_a_thread)) {
        others.push_back(std::async(std::launch::async, take_turns));
    }
    take_turns();
    for (std::future<void>& other : others) {
        other.get();
    }
}

} // namespace abide
