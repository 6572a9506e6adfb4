// secret-dependence.

#include "abi_checks/rules/value_rules.hpp"

namespace abide {

void report_secret(const Scene& scene, const Undefined& value, const Use& use) {
    const Address culprit = use.instruction;
    scene.context.log.report({Rule::secret_dependence, culprit, scene.entry_of(culprit)}, [&] {
        const std::string& secret = value.taint.event->secret;
        Story story{.location = scene.locate(culprit), .operand = use.reg, .calls = scene.callers()};
        std::string_view decided = "a branch";
        story.fix = "compute both outcomes, and choose with `csel`, `ccmp` or a mask";
        if (use.kind == Use::Kind::address || use.kind == Use::Kind::lanes) {
            decided = "an address";
            story.fix = "load every entry, and choose with a mask or `tbl`";
        } else if (use.kind == Use::Kind::division) {
            decided = "a division";
            story.fix = "multiply by a reciprocal, or use a reduction such as Montgomery's or Barrett's";
        }
        story.message = text("the secret {} decides {} in {}", secret, decided, scene.routine(culprit));
        story.label = use.reg == Register::nzcv ? text("the flags depend on {}", secret)
                                                : text("{} depends on {}", name_of(use.reg), secret);
        if (const Address first = value.taint.first_reader; first && first != culprit) {
            story.notes.push_back(text("{} first computes with it", scene.place(first)));
        }
        return story;
    });
}

} // namespace abide
