#pragma once

#include "support/file.hpp"

#include <sys/resource.h>

namespace abide {

/// While one exists the standard streams are new files in memory, and no file can grow past the limit.
class TestStreams {
public:
    TestStreams(std::string_view input, std::uint64_t limit);
    TestStreams(const TestStreams&) = delete;
    TestStreams& operator=(const TestStreams&) = delete;
    ~TestStreams();

    // What has been written since the last call.
    std::string take_output() { return output_.take(); }
    std::string take_errors() { return errors_.take(); }

private:
    struct Capture {
        std::optional<HiddenDescriptor> file;
        std::size_t taken = 0;

        std::string take();
    };

    std::array<HiddenDescriptor, 3> before_{HiddenDescriptor(0), HiddenDescriptor(1), HiddenDescriptor(2)};
    rlimit limit_before_{};
    Capture output_;
    Capture errors_;
};

} // namespace abide
