#include "harness/routine/bench.hpp"

#include "harness/routine/value_text.hpp"
#include "loader/scalable_types.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace abide {

RoutineUnderTest RoutineUnderTest::for_vector_size(unsigned bytes) const {
    RoutineUnderTest sized = *this;
    sized.prototype = with_vector_size(prototype, bytes);
    if (setup) {
        sized.setup = with_vector_size(*setup, bytes);
    }
    return sized;
}

std::unique_ptr<Session> Bench::load_subject(const Prototype* own) const {
    Policy policy = options_.run.policy;
    if (own != nullptr) {
        policy.prototypes.insert(policy.prototypes.begin(), with_vector_size(*own, segment_size));
    }
    return std::make_unique<Session>(subject_, options_.run.process,
                                     policy.enabled ? std::optional(policy) : std::nullopt, options_.watchers);
}

std::unique_ptr<Session> Bench::load_unwatched(bool checks) const {
    ProcessOptions process = options_.run.process;
    process.events = {};
    const Policy& policy = options_.run.policy;
    return std::make_unique<Session>(subject_, process,
                                     checks && policy.enabled ? std::optional(policy) : std::nullopt);
}

std::unique_ptr<Session> Bench::load_reference() const {
    ProcessOptions process = options_.run.process;
    process.events = {};
    return reference_ ? std::make_unique<Session>(*reference_, process, std::nullopt) : nullptr;
}

void judge(RoutineResult& result, const Prototype& prototype, const Input& input, const Observation& seen,
           const Observation* expected, std::optional<double> tolerance) {
    result.input = input_text(prototype, input);
    result.input_seed = input.seed;
    result.has_lost_secrets = result.has_lost_secrets || seen.has_lost_secrets;
    if (seen.trouble) {
        result.run = *seen.trouble;
    }
    result.has_uncompared_memory = expected != nullptr && has_uncompared_memory(*expected);
    if (seen.returned) {
        result.result = result_text(prototype, input, seen);
        result.changed_buffers = changed_buffers(input, seen);
        result.difference =
            expected != nullptr ? compare_calls(prototype, input, seen, *expected, tolerance) : std::nullopt;
    }
    if (result.run.count(Severity::error) != 0) {
        result.verdict = Verdict::finding;
    } else if (!seen.returned || result.difference) {
        result.verdict = seen.returned ? Verdict::wrong_result : Verdict::did_not_return;
    }
}

Silence::Silence() {
    const Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (std::size_t index = 0; index < saved_.size(); ++index) {
        saved_.at(index) = Descriptor(fcntl(static_cast<int>(index), F_DUPFD_CLOEXEC, saved_.size()));
        dup2(nothing.number(), static_cast<int>(index));
    }
}

Silence::~Silence() {
    for (std::size_t index = 0; index < saved_.size(); ++index) {
        dup2(saved_.at(index).number(), static_cast<int>(index));
    }
}

} // namespace abide
