#pragma once

#include "helpers/workspace.hpp"

namespace abide::test {

struct TranslatedRun : Run {
    std::string statistics; ///< What --engine-stats has added to the errors.

    [[nodiscard]] int proven_routines() const {
        const std::string_view words = "undefined value in ";
        const std::size_t place = statistics.find(words);
        return place != std::string::npos ? std::stoi(statistics.substr(place + words.size())) : 0;
    }
};

/// Runs a program on the translator and on Unicorn alone, and returns the run if the two say just the same.
inline TranslatedRun run_both_ways(const Words& words) {
    const Words common{"--seed", "5", "--timeout", "20", "--summary"};
    TranslatedRun fast{abide_run(common + Words{"--engine-stats"} + words)};
    const std::size_t statistics = fast.errors.rfind("abide: translated ");
    REQUIRE_NE(statistics, std::string::npos);
    CHECK_FALSE(fast.says("translated 0 blocks"));
    fast.statistics = fast.errors.substr(statistics);
    fast.errors.erase(statistics);
    const Run plain = abide_run(common + Words{"--no-shortcuts"} + words);
    CHECK_EQ(fast.status, plain.status);
    CHECK_EQ(fast.output, plain.output);
    CHECK_EQ(fast.errors, plain.errors);
    CHECK_EQ(fast.report["findings"], plain.report["findings"]); // The errors show only the first few.
    return fast;
}

} // namespace abide::test
