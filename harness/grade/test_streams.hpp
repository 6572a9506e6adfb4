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

    /// What has been written since the last call.
    std::string take_output();

private:
    std::array<HiddenDescriptor, 3> before_{HiddenDescriptor(0), HiddenDescriptor(1), HiddenDescriptor(2)};
    rlimit limit_before_{};
    std::optional<HiddenDescriptor> output_;
    std::size_t taken_ = 0;
};

} // namespace abide
