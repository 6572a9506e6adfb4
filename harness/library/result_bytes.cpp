#include "harness/library/result_bytes.hpp"

#include <cstring>
#include <tuple>

namespace abide {
namespace {

// The members that a report on a routine needs, of each type that cannot be copied as bytes.
auto members_of(DisassembledLine& it) {
    return std::tie(it.address, it.instruction);
}
auto members_of(Location& it) {
    return std::tie(it.address, it.unslid, it.image, it.function, it.offset, it.file, it.source_path, it.line,
                    it.instruction, it.surroundings);
}
auto members_of(Caller& it) {
    return std::tie(it.site, it.repeats);
}
auto members_of(Story& it) {
    return std::tie(it.message, it.location, it.operand, it.label, it.notes, it.fix, it.calls.callers,
                    it.calls.omitted);
}
auto members_of(Finding& it) {
    return std::tie(it.rule, it.severity, it.function, it.story);
}
auto members_of(AllowedCount& it) {
    return std::tie(it.allowance, it.findings);
}
auto members_of(Ending& it) {
    return std::tie(it.kind, it.code, it.fault, it.from_outside, it.limit, it.cause);
}
auto members_of(RunResult& it) {
    return std::tie(it.seed, it.findings, it.allowed, it.coverage, it.limits, it.ending, it.failure, it.fatal_finding,
                    it.last_moment, it.unsupported);
}
auto members_of(Difference& it) {
    return std::tie(it.place, it.found, it.expected);
}
auto members_of(std::pair<std::string, std::string>& it) {
    return std::tie(it.first, it.second);
}
auto members_of(CoveredInstruction& it) {
    return std::tie(it.location, it.was_reached);
}
auto members_of(RoutineCoverage& it) {
    return std::tie(it.name, it.entry, it.size, it.was_entered, it.instructions);
}
auto members_of(RoutineResult& it) {
    return std::tie(it.name, it.reference, it.verdict, it.run, it.calls, it.set_aside, it.too_slow,
                    it.smallest_too_slow, it.has_uncompared_memory, it.is_skipped, it.secrets, it.has_lost_secrets,
                    it.vector_lengths, it.cpu, it.input, it.input_seed, it.depends_on_earlier_calls, it.result,
                    it.changed_buffers, it.difference, it.coverage);
}

/// Writes values, or reads them back. One function does both for each type, so the two cannot disagree.
class ResultArchive {
public:
    ResultArchive() = default;
    explicit ResultArchive(std::string_view bytes) : unread_(bytes) {}

    template <typename T>
    void carry(T& value) {
        if constexpr (std::is_trivially_copyable_v<T>) {
            carry_bytes(reinterpret_cast<char*>(&value), sizeof value);
        } else {
            carry_parts(value);
        }
    }

    std::string written;

private:
    void carry_bytes(char* bytes, std::size_t size) {
        if (unread_) {
            unread_->remove_prefix(unread_->copy(bytes, size));
        } else {
            written.append(bytes, size);
        }
    }

    template <typename T>
    void carry_parts(T& value) {
        std::apply([&](auto&... member) { (carry(member), ...); }, members_of(value));
    }

    template <typename T>
    void carry_size(T& list) {
        std::size_t size = list.size();
        carry(size);
        list.resize(size);
    }

    void carry_parts(std::string& words) {
        carry_size(words);
        carry_bytes(words.data(), words.size());
    }

    void carry_parts(Path& path) {
        std::string name = path;
        carry(name);
        path = name;
    }

    template <typename T>
    void carry_parts(std::vector<T>& list) {
        carry_size(list);
        for (T& each : list) {
            carry(each);
        }
    }

    template <typename T>
    void carry_parts(std::optional<T>& value) {
        bool is_there = value.has_value();
        carry(is_there);
        if (is_there) {
            carry(value ? *value : value.emplace());
        }
    }

    void carry_parts(std::optional<Error>& error) {
        Words parts = error ? Words{error->what(), error->advice(), error->tool_output()} : Words{};
        carry(parts);
        if (!parts.empty()) {
            const std::size_t colon = parts[0].find(": ");
            error = Error(parts[0].substr(0, colon), parts[0].substr(colon + 2), parts[1], parts[2]);
        }
    }

    std::optional<std::string_view> unread_;
};

} // namespace

std::string result_to_bytes(RoutineResult result) {
    ResultArchive archive;
    archive.carry(result);
    return archive.written;
}

RoutineResult result_from_bytes(std::string_view bytes) {
    RoutineResult result;
    ResultArchive(bytes).carry(result);
    return result;
}

} // namespace abide
