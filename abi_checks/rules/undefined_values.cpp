// Reports an undefined value that has reached a use, once for each cause.
#include "abi_checks/rules/value_rules.hpp"
#include "abi_checks/stories/undefined_stories.hpp"

namespace abide {

void report_undefined(const Scene& scene, const Undefined& value, const Use& use) {
    ++scene.context.undefined_uses;
    using Kind = Event::Kind;
    const auto [rule, culprit, routine, set_at] = blame_undefined(scene.namer(), value, use);
    const Event& event = *value.taint.event;
    if (scene.has_lost_its_frame(routine)) {
        return;
    }
    // The cause is one call, one allocation or one argument; and one value that is kept across several calls.
    const bool is_at_entry = event.kind == Kind::entry || event.kind == Kind::narrow_argument;
    const Address cause = event.place + (is_at_entry ? (event.parameter + index_of(value.taint.reg)) << 48 : 0);
    const Rule family = event.kind == Kind::lucky_call ? Rule::flags_across_call : Rule::caller_saved_use;
    if (scene.is_first_at(is_at_entry ? rule : family, cause, culprit) &&
        (!set_at || scene.is_first_at(family, set_at + 1, culprit))) {
        scene.context.log.report(
            {rule, culprit, routine, event.kind == Kind::lucky_call ? Severity::warning : Severity::error}, [&] {
                Story story = tell_undefined(scene.namer(), value, use);
                story.calls = scene.callers(scene.stack.depth() - (use.kind == Use::Kind::argument ? 1 : 0));
                return story;
            });
    }
}

} // namespace abide
