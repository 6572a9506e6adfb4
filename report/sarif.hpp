#pragma once

#include "abi_checks/finding.hpp"

#include <memory>
#include <span>

namespace abide {

/// Holds no line and no address, so it outlives edits elsewhere, another link and another seed.
std::string fingerprint_of(const Finding& finding);

/// SARIF 2.1.0, as code-scanning services read it.
/// `program` stands for the file of a finding that has no other.
std::string sarif_report(std::span<const Finding> findings, const std::string& program, std::string_view version);

/// Joins SARIF reports into one with a single run, in which each finding stands once.
class SarifJoiner {
public:
    explicit SarifJoiner(std::string_view version);
    SarifJoiner(const SarifJoiner&) = delete;
    SarifJoiner& operator=(const SarifJoiner&) = delete;
    ~SarifJoiner();

    /// Throws an Error that names the file if the report is not one of abide's.
    void add(std::string_view report, const Path& file);
    [[nodiscard]] std::string joined() const;

private:
    struct Parts;
    std::unique_ptr<Parts> parts_;
};

} // namespace abide
