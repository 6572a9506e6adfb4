#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

int main() {
    std::map<std::string, int> counts;
    unsigned state = 1;
    for (int round = 0; round < 400000; ++round) {
        state = state * 1664525U + 1013904223U;
        ++counts["key" + std::to_string(state % 100000)];
    }
    std::vector<std::pair<int, std::string>> ranking;
    for (const auto& [key, count] : counts) {
        ranking.emplace_back(count, key);
    }
    std::sort(ranking.begin(), ranking.end());
    std::printf("%zu %s\n", ranking.size(), ranking.back().second.c_str());
}
