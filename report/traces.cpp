#include "report/traces.hpp"

#include "emulator/a64/disassembler.hpp"
#include "harness/routine/numbers.hpp"
#include "harness/routine/value_text.hpp"
#include "report/excerpt.hpp"

#include <algorithm>
#include <bit>

namespace abide {
namespace {

std::string traced_value(const TraceEvent& event, const Type& type, std::span<const std::byte> value) {
    constexpr std::uint64_t longest = 40;
    const std::string shown = value_text(type, value.first(type.size), [&](std::uint64_t /*offset*/, Address pointer) {
        // Only what the callee may not write is sure to be a string already.
        const bool is_string = type.kind == Type::Kind::pointer && type.element != nullptr &&
                               type.element->is_character &&
                               (type.element->is_const || event.kind == TraceEvent::Kind::ret);
        const std::uint64_t readable = is_string ? event.memory->accessible(pointer, longest, Access::read) : 0;
        if (readable == 0) {
            return pointer ? text("{}", pointer) : "null";
        }
        const std::string_view start = event.memory->string(pointer, readable);
        return quoted_string(start) + (start.size() == readable ? "..." : "");
    });
    return shown.size() > 4 * longest ? text("{:.{}}...", shown, 4 * longest) : shown;
}

std::string typed_event(const TraceEvent& event, const Prototype& prototype) {
    if (event.kind == TraceEvent::Kind::ret) {
        const Type& type = *prototype.result;
        return text("<- {}{}\n", event.routine,
                    type.kind == Type::Kind::nothing
                        ? ""
                        : text(" = ({}) {}", type.name, traced_value(event, type, event.values.front())));
    }
    std::vector<std::string> arguments;
    for (const Parameter& parameter : prototype.parameters) {
        const std::string& type = parameter.type->name;
        const std::string value = traced_value(event, *parameter.type, event.values[arguments.size()]);
        arguments.push_back(parameter.name.empty() || arguments.size() >= prototype.named_count
                                ? text("({}) {}", type, value)
                                : text("{}{}{} = {}", type, type.ends_with('*') ? "" : " ", parameter.name, value));
    }
    return text("{} {}({}) sp={}\n", event.kind == TraceEvent::Kind::call ? "->" : "=>", event.routine,
                join(arguments, ", "), event.sp);
}

/// Its low `size` bytes as one number, with a mark after each 128 bits.
std::string long_number(const ScalableVector& value, unsigned size) {
    const auto bytes = std::as_bytes(std::span(value));
    std::string digits = "0x";
    for (unsigned index = size; index-- > 0;) {
        digits += text("{:02x}{}", std::to_integer<unsigned>(bytes[index]),
                       index != 0 && index % segment_size == 0 ? "_" : "");
    }
    return digits;
}

std::string change_text(const StepEvent::Change& change, const std::string& instruction, unsigned vector_size) {
    const std::uint64_t low = change.value[0][0];
    if (is_predicate(change.reg)) {
        return text("{}={}", name_of(change.reg), long_number(change.value, vector_size / 8));
    }
    if (is_vector(change.reg) && vector_size != 0) {
        return text("{}={}", name_of(change.reg, largest_vector_size), long_number(change.value, vector_size));
    }
    if (change.reg == Register::nzcv) {
        std::string flags = "NZCV";
        for (std::size_t index = 0; index < flags.size(); ++index) {
            flags[index] = (low >> (31 - index) & 1) != 0 ? flags[index] : '-';
        }
        return "flags=" + flags;
    }
    const auto is_named = [&](unsigned size) {
        return instruction.find(' ' + name_of(change.reg, size) + ',') != std::string::npos;
    };
    if (is_vector(change.reg) && (is_named(4) || is_named(8))) {
        return is_named(4)
                   ? text("{}={}", name_of(change.reg, 4), std::bit_cast<float>(static_cast<std::uint32_t>(low)))
                   : text("{}={}", name_of(change.reg), std::bit_cast<double>(low));
    }
    if (is_vector(change.reg)) {
        return text("v{}={}", name_of(change.reg).substr(1), long_number(change.value, segment_size));
    }
    const std::int64_t number = is_named(4) ? static_cast<std::int32_t>(low) : static_cast<std::int64_t>(low);
    return text("{}={:#x}{}", name_of(change.reg), low,
                (number > 9 || number < 0) && number > -1'000'000'000 && number < 1'000'000'000 ? text(" ({})", number)
                                                                                                : "");
}

} // namespace

std::string trace_text(const TraceEvent& event) {
    // Past this the lines would grow with the depth, and a deep recursion's trace with its square.
    constexpr std::size_t deepest_indent = 40;
    const std::string indent = event.depth <= deepest_indent
                                   ? std::string(2 * std::size_t{event.depth}, ' ')
                                   : text("{:>{}} ", text("[{}]", event.depth), 2 * deepest_indent - 1);
    const std::string routine = harmless(event.routine);
    if (event.prototype != nullptr) {
        return indent + harmless(typed_event(event, *event.prototype));
    }
    switch (event.kind) {
    case TraceEvent::Kind::ret:
        return text("{}<- {} x0={:#x} x1={:#x} d0={}\n", indent, routine, event.x[0], event.x[1],
                    std::bit_cast<double>(event.d0));
    case TraceEvent::Kind::non_local_exit:
        return text("{}<= back in {} sp={}\n", indent, routine, event.sp);
    case TraceEvent::Kind::stack_switch:
        return text("{}<> another stack, in {} sp={}\n", indent, routine, event.sp);
    default:
        break;
    }
    std::string line = text("{}{} {}", indent, event.kind == TraceEvent::Kind::call ? "->" : "=>", routine);
    for (std::size_t index = 0; index < event.x.size(); ++index) {
        line += text(" x{}={:#x}", index, event.x[index]);
    }
    return line + text(" sp={}\n", event.sp);
}

std::string StepPrinter::operator()(const StepEvent& event) {
    const Location& location = *event.location;
    const std::string place = location.brief();
    std::string lines =
        std::exchange(last_thread_, event.thread) != event.thread ? text("thread {}:\n", event.thread + 1) : "";
    if (const std::string source = std::exchange(last_place_, place) != place ? source_line(location) : "";
        !source.empty() && !shows_instruction(source, location)) {
        lines += text("{:<20} | {}\n", place, trimmed(source));
    }
    std::vector<std::string> changes;
    std::ranges::transform(event.changes, std::back_inserter(changes), [&](const StepEvent::Change& change) {
        return change_text(change, location.instruction, event.vector_size);
    });
    // A word at a time, as numbers.
    for (const auto& [address, bytes] : event.stores) {
        for (std::size_t start = 0; start < bytes.size(); start += sizeof(std::uint64_t)) {
            std::uint64_t value = 0;
            const std::size_t size = std::min(sizeof value, bytes.size() - start);
            std::memcpy(&value, &bytes[start], size);
            changes.push_back(text("[{}]=0x{:0{}x}", address + start, value, 2 * size));
        }
    }
    const std::string line =
        text("{:<20} {:<32} {}", place, location.instruction, event.has_faulted ? "faults" : join(changes, " "));
    return harmless(lines + line.substr(0, line.find_last_not_of(' ') + 1) + '\n');
}

std::string statistics_text(const EngineStatistics& statistics) {
    constexpr std::size_t most_listed = 10;
    std::vector<std::pair<std::uint64_t, std::uint32_t>> by_count;
    std::uint64_t total = 0;
    for (const auto& [word, count] : statistics.handed_over) {
        by_count.emplace_back(count, word);
        total += count;
    }
    std::ranges::sort(by_count, std::greater{});
    std::string lines = text("abide: translated {}, and left {} to Unicorn\n",
                             counted(statistics.translated_blocks, "block"), counted(total, "instruction"));
    for (const auto& [count, word] : std::span(by_count).first(std::min(most_listed, by_count.size()))) {
        lines += text("{:>12}  {}\n", count, disassemble(word, {}));
    }
    return lines;
}

std::string statistics_text(const Statistics& statistics) {
    std::multimap<std::uint64_t, std::string, std::greater<>> by_count;
    std::uint64_t total = 0;
    for (const auto& [name, count] : statistics.instructions) {
        by_count.emplace(count, name);
        total += count;
    }
    std::string table = "instructions  function\n";
    for (const auto& [count, name] : by_count) {
        table += text("{:>12}  {}\n", count, harmless(name));
    }
    return table + text("{:>12}  in all\ndeepest stack: {}{}\n", total, counted(statistics.deepest_stack, "byte"),
                        statistics.deepest_in.empty() ? "" : ", in " + harmless(statistics.deepest_in));
}

} // namespace abide
