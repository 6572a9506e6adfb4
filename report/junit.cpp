#include "report/junit.hpp"

#include "report/json.hpp"
#include "report/routine_text.hpp"
#include "report/text.hpp"

#include <pugixml.hpp>

#include <algorithm>
#include <set>
#include <sstream>

namespace abide {
namespace {

struct TestCase {
    std::string name;
    std::string element; ///< failure, error or skipped; nothing for a pass.
    std::string message;
    std::string details;
};

/// XML has no way to hold a control character, U+FFFE or U+FFFF.
std::string clean(const std::string& words) {
    constexpr std::string_view replacement = "\uFFFD";
    return replaced(replaced(as_unicode(harmless(words)), "\xef\xbf\xbe", replacement), "\xef\xbf\xbf", replacement);
}

void add_suite(pugi::xml_node suites, const std::string& name, const std::vector<TestCase>& cases) {

    pugi::xml_node suite = suites.append_child("testsuite");
    suite.append_attribute("name") = clean(name).c_str();
    suite.append_attribute("tests") = cases.size();
    for (const auto& [attribute, element] :
         {std::pair{"failures", "failure"}, {"errors", "error"}, {"skipped", "skipped"}}) {
        suite.append_attribute(attribute) = std::ranges::count(cases, element, &TestCase::element);
    }
    for (const TestCase& each : cases) {
        pugi::xml_node node = suite.append_child("testcase");
        node.append_attribute("classname") = clean(name).c_str();
        node.append_attribute("name") = clean(each.name).c_str();
        if (!each.element.empty()) {
            node = node.append_child(each.element.c_str());
            node.append_attribute("message") = clean(each.message).c_str();
        }
        if (!each.details.empty()) {
            (each.element.empty() ? node.append_child("system-err") : node).text() = clean(each.details).c_str();
        }
    }
}

std::string suites_xml(const std::function<void(pugi::xml_node)>& fill) {
    pugi::xml_document document;
    fill(document.append_child("testsuites"));
    std::ostringstream xml;
    document.save(xml, "  ");
    return xml.str();
}

std::string suite_xml(const std::string& name, const std::vector<TestCase>& cases) {
    return suites_xml([&](pugi::xml_node suites) { add_suite(suites, name, cases); });
}

TestCase convention_case(const RunResult& result) {
    TestCase test{"calling convention"};
    for (const Finding& finding : result.findings) {
        test.details += finding_text(finding, {});
        if (finding.severity == Severity::error && test.element.empty()) {
            test.element = "failure";
            test.message = text("{}: {}", text_of(finding.rule).name, finding.story.message);
        }
    }
    return result.coverage ? test : TestCase{test.name, "skipped", "nothing was checked"};
}

TestCase ending_case(const RunResult& result) {
    const std::string name = "exit status";
    if (result.failure) {
        return {name, "error", result.failure->what(), error_text(*result.failure, {})};
    }
    constexpr int status_for_skip = 77;
    if (result.ending.kind == Ending::Kind::exited && result.ending.code == status_for_skip) {
        return {name, "skipped", "exit status 77"};
    }
    if (result.ending.kind == Ending::Kind::exited) {
        return result.guest_succeeded() ? TestCase{name}
                                        : TestCase{name, "failure", text("exit status {}", result.ending.code)};
    }
    return {name, "failure", result.last_moment ? result.last_moment->message : "the program did not end by itself",
            last_moment_text(result, {})};
}

} // namespace

std::string junit_report(const Gradebook& book) {
    return suites_xml([&](pugi::xml_node suites) {
        for (const SubmissionMarks& marks : book.submissions) {
            std::vector<TestCase> cases;
            cases.reserve(marks.tests.size());
            for (const TestMark& test : marks.tests) {
                cases.push_back(marks.is_graded()
                                    ? TestCase{test.name, test.passed() ? "" : "failure", test.status, test.output}
                                    : TestCase{test.name, "error", marks.failure});
            }
            add_suite(suites, marks.name, cases);
        }
    });
}

std::string junit_report(const RunResult& result) {
    return suite_xml(join(Words{result.program} + result.arguments, " "),
                     {convention_case(result), ending_case(result)});
}

std::string junit_report(const std::vector<RoutineResult>& results, const Words& command) {
    std::vector<TestCase> cases;
    for (const RoutineResult& result : results) {
        const char* if_not_tested = result.is_skipped ? "skipped" : "error";
        const char* element = result.verdict == Verdict::not_tested ? if_not_tested : "failure";
        cases.push_back({result.name, result.verdict == Verdict::passed ? "" : element,
                         std::string(name_of(result.verdict)), verify_text(result, command, {})});
    }
    return suite_xml("abide", cases);
}

std::string joined_junit(std::span<const std::pair<Path, std::string>> reports) {
    return suites_xml([&](pugi::xml_node suites) {
        std::set<std::string> seen;
        for (const auto& [file, contents] : reports) {
            pugi::xml_document document;
            if (!document.load_string(clean(contents).c_str()) || document.child("testsuites").empty()) {
                throw Error(file, "is not a JUnit report of abide's", "move it out of the folder");
            }
            for (const pugi::xml_node suite : document.child("testsuites").children("testsuite")) {
                // The details hold addresses, which differ from run to run.
                std::string outcome = suite.attribute("name").value();
                for (const pugi::xml_node test : suite.children("testcase")) {
                    outcome += text("\n{} {} {}", test.attribute("name").value(), test.first_child().name(),
                                    test.first_child().attribute("message").value());
                }
                if (seen.insert(outcome).second) {
                    suites.append_copy(suite);
                }
            }
        }
    });
}

} // namespace abide
