// Helpers for the tests of `abide check`.
#pragma once

#include "helpers/workspace.hpp"

#include <set>

namespace abide::test::statics {

inline std::string verdict_of(const Run& run, const std::string& name) {
    for (const auto& routine : run.report["routines"]) {
        if (routine["name"] == name) {
            return routine["verdict"];
        }
    }
    return "not listed";
}

/// Checks a source in which `// <- rule` or `// <- warning rule` marks each line where a finding must point, and
/// that there are just those.
inline Run check_file(const std::string& name, const std::string& source, const Words& more = {}) {
    std::multiset<std::string> expected;
    int number = 0;
    for (const std::string_view line : split_lines(source)) {
        ++number;
        if (const auto mark = line.find("// <- "); mark != std::string_view::npos) {
            const std::string_view rule = line.substr(mark + 6);
            expected.insert(text("{}{} at {}", rule.starts_with("warning ") ? "" : "error ", rule, number));
        }
    }
    Run run = abide_job("check", Words{write_file(name, source)} + more);
    INFO(source, "\n", run.errors);
    REQUIRE(run.report.is_object());
    std::multiset<std::string> found;
    for (const auto& finding : run.report["findings"]) {
        found.insert(text("{} {} at {}", finding["severity"].get<std::string>(), finding["rule"].get<std::string>(),
                          finding["line"].dump()));
    }
    CHECK_EQ(join(Words(found.begin(), found.end()), "; "), join(Words(expected.begin(), expected.end()), "; "));
    CHECK_EQ(run.status, expected.empty() || !expected.begin()->starts_with("error") ? 0 : 86);
    return run;
}

/// `body` is that of the global routine f.
inline Run expect(const std::string& verdict, const std::string& body, const Words& more = {}) {
    const Workspace workspace;
    const bool is_for_macos = std::ranges::count(more, "macos") != 0 && std::ranges::count(more, "--target") != 0;
    Run run =
        check_file("case.s", text(".text\n.globl {0}\n.p2align 2\n{0}:\n{1}\n", is_for_macos ? "_f" : "f", body), more);
    INFO(body, "\n", run.errors);
    CHECK_EQ(verdict_of(run, "f"), verdict);
    return run;
}

inline Run proved(const std::string& body, const Words& more = {}) {
    return expect("proved", body, more);
}
inline Run broken(const std::string& body, const Words& more = {}) {
    return expect("broken", body, more);
}
inline Run unknown(const std::string& body, const Words& more = {}) {
    return expect("unknown", body, more);
}

} // namespace abide::test::statics
