#pragma once

#include "abi_checks/finding.hpp"
#include "support/file.hpp"

#include <optional>
#include <string>
#include <vector>

namespace abide {

/// What one program of a run has to tell, or a part of it.
struct ProgramReport {
    std::vector<Finding> findings;
    Coverage coverage;
    std::vector<AllowedCount> allowed;
    std::vector<std::string> unsupported;
};

/// The way from a guest's descendants to the first process, which reports for them all.
class Family {
public:
    Family() = default;
    Family(const Family&) = delete;
    Family& operator=(const Family&) = delete;
    ~Family();

    void before_fork();
    void become_child() { is_child_ = true; }
    [[nodiscard]] bool is_child() const { return is_child_; }
    [[nodiscard]] bool has_forked() const { return shared_ != nullptr; }

    /// For a child. False if the first process has already ended, or has been sent too much.
    [[nodiscard]] bool send(const ProgramReport& report) const;
    /// For the first process, once, at its end.
    [[nodiscard]] std::vector<ProgramReport> collect() const;

private:
    struct Shared;

    Shared* shared_ = nullptr;
    bool is_child_ = false;
};

} // namespace abide
