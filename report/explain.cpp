#include "report/explain.hpp"

#include "support/format.hpp"

namespace abide {
namespace {

std::string indented(std::string_view code) {
    return "    " + replaced(std::string(code), "\n", "\n    ");
}

/// Reads the same on a terminal and as Markdown.
std::string body_of(const RuleText& rule) {
    const std::string_view document =
        rule.target == Target::macos ? "Apple's \"Writing ARM64 code for Apple platforms\"" : "Arm's AAPCS64";
    return text("{}\n\n{}\n\n{}Wrong:\n\n{}\n\nRight:\n\n{}\n\n{}\n{}", rule.summary, rule.reason,
                rule.prototype.empty() ? "" : text("Given `{}`:\n\n", rule.prototype), indented(rule.wrong),
                indented(rule.right), platform_differences(rule.rule),
                rule.section.empty() ? "" : text("\nSee \"{}\" in {}.\n", rule.section, document));
}

} // namespace

std::string rule_list_text() {
    std::string list;
    for (const RuleText& rule : all_rules()) {
        list += text("{:<24}{}\n", rule.name, rule.summary);
    }
    return list + "\nFor the reason and examples: abide explain RULE\n";
}

std::string rule_text(const RuleText& rule) {
    return text("{}: {}", rule.name, body_of(rule));
}

std::string rules_markdown() {
    std::string page = "# Rules\n\n<!-- Written by `abide explain --markdown`. Edit abi_checks/rule.cpp. -->\n\n"
                       "`abide explain RULE` prints the same text. Each example is the body of a global routine.\n"
                       "[What is checked](checks.md) says which code each rule applies to.\n";
    for (const RuleText& rule : all_rules()) {
        page += text("\n## {}\n\n{}", rule.name, body_of(rule));
    }
    return page;
}

} // namespace abide
