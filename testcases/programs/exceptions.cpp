#include "probe.h"

#include <algorithm>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

struct Guard {
    int level;
    ~Guard() { std::printf("leaving %d\n", level); }
};

[[gnu::noinline]] double descend(int level, double kept) {
    const Guard guard{level};
    if (level == 0) {
        throw std::runtime_error("bottom");
    }
    try {
        return descend(level - 1, kept * 1.5) + kept;
    } catch (const std::runtime_error&) {
        if (level % 2 == 0) {
            throw;
        }
        std::printf("caught at %d with %g\n", level, kept);
        throw std::runtime_error(std::to_string(level));
    }
}

} // namespace

int main() {
    std::exception_ptr saved;
    for (int round = 0; round < 4; ++round) {
        try {
            descend(round, 2.0);
        } catch (const std::exception& error) {
            std::printf("%s\n", error.what());
            saved = std::current_exception();
        }
    }
    std::vector<int> values{3, 1, 2};
    try {
        std::sort(values.begin(), values.end(),
                  [&](int left, int) { return values.at(static_cast<std::size_t>(left) + 9) > 0; });
    } catch (const std::out_of_range&) {
        std::puts("out of range");
    }
    try {
        std::rethrow_exception(saved);
    } catch (...) {
        probe();
    }
}
