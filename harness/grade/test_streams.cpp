#include "harness/grade/test_streams.hpp"

#include "support/error.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace abide {

TestStreams::TestStreams(std::string_view input, std::uint64_t limit) {
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        Descriptor file(memfd_create("stream", 0));
        if (file.number() < 0 ||
            (number == STDIN_FILENO && pwrite(file.number(), input.data(), input.size(), 0) != std::ssize(input))) {
            throw ToolFailure("grade", "no room for a test's input: " + describe_errno(errno), "free some memory");
        }
        if (number != STDIN_FILENO) {
            (number == STDOUT_FILENO ? output_ : errors_).file.emplace(file.number());
        }
        file.number() == number ? file.release() : dup2(file.number(), number);
    }
    getrlimit(RLIMIT_FSIZE, &limit_before_);
    const rlimit now{std::min<rlim_t>(limit, limit_before_.rlim_cur), limit_before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &now);
}

TestStreams::~TestStreams() {
    setrlimit(RLIMIT_FSIZE, &limit_before_);
    for (std::size_t number = 0; number < before_.size(); ++number) {
        dup2(before_.at(number).number(), static_cast<int>(number));
    }
}

std::string TestStreams::Capture::take() {
    const MappedFile mapped(file ? file->number() : -1, "the output");
    const std::string_view all = mapped.characters();
    return std::string(all.substr(std::min(std::exchange(taken, all.size()), all.size())));
}

} // namespace abide
