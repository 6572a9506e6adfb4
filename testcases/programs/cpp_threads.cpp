// Exceptions that cross threads, futures and thread-local destructors.
#include <cstdio>
#include <future>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

std::mutex lock;
long total = 0;

struct Tally {
    long count = 0;
    ~Tally() {
        const std::lock_guard<std::mutex> guard(lock);
        total += count;
    }
};

long descend(int depth, int job) {
    thread_local Tally tally;
    const std::string name = "job " + std::to_string(job);
    ++tally.count;
    if (depth == 0 && job % 2 == 1) {
        throw std::runtime_error(name);
    }
    return depth == 0 ? job : descend(depth - 1, job) + static_cast<long>(name.size());
}

} // namespace

int main() {
    std::vector<std::future<long>> results(8);
    for (int job = 0; job < 8; ++job) {
        results[job] = std::async(std::launch::async, descend, 500, job);
    }
    int failures = 0;
    for (std::future<long>& result : results) {
        try {
            std::printf("%ld\n", result.get());
        } catch (const std::runtime_error&) {
            ++failures;
        }
    }
    return failures == 4 && total == 8L * 501 ? 0 : 1;
}
