// The compilers are the oracle for where values go: generated callees trap unless every argument has its value.
// SIGNATURES in the environment sets how many each compiler gets.
#include "helpers/workspace.hpp"

#include "harness/routine/bench.hpp"
#include "harness/routine/value_text.hpp"
#include "support/random.hpp"

namespace abide::test {
namespace {

/// A value, as C and as abide spell it, and the test in C that the object named @ holds it.
struct Sample {
    std::string type;
    std::string in_c;
    std::string typed;
    std::string test;
};

class SignatureMaker {
public:
    explicit SignatureMaker(std::uint64_t seed) : random_(seed, Random::Purpose::test) {}

    std::string header =
        "struct empty {};\ntypedef int v2i __attribute__((vector_size(8)));\ntypedef float v4f "
        "__attribute__((vector_size(16)));\n"
        "typedef short v8s __attribute__((vector_size(16)));\ntypedef double v4d __attribute__((vector_size(32)));\n";
    std::string source = "#include <stdarg.h>\n#include \"signatures.h\"\n";
    std::map<std::string, std::pair<Words, std::string>> calls;

    void add(const std::string& name) {
        const bool is_variadic = random_.below(6) == 0;
        const Sample result = value(0);
        Words parameters;
        Words values;
        std::string body;
        for (std::uint64_t count = 1 + random_.below(14); count > 0; --count) {
            const Sample argument = is_variadic && count == 1 ? integer("long", 100) : value(0);
            parameters.push_back(text("{} a{}", argument.type, count));
            values.push_back(argument.typed);
            body += text("if (!({})) __builtin_trap();\n", replaced(argument.test, "@", text("a{}", count)));
        }
        if (is_variadic) {
            parameters.emplace_back("...");
            body += "va_list rest;\nva_start(rest, a1);\n";
            for (std::uint64_t count = random_.below(12); count > 0; --count) {
                const Sample more =
                    std::array{integer("int", 1000), integer("long", 1000), real("double")}.at(random_.below(3));
                values.push_back(more.type == "long" ? more.typed + "L" : more.typed);
                body += text("if (va_arg(rest, {}) != {}) __builtin_trap();\n", more.type, more.in_c);
            }
        }
        const std::string declaration = text("{} {}({})", result.type, name, join(parameters, ", "));
        header += declaration + ";\n";
        source += text("{} {{\n{}{} result = {};\nreturn result;\n}}\n", declaration, body, result.type, result.in_c);
        calls[name] = {values, result.typed};
    }

    /// Of the records that the text names, and of those inside them.
    [[nodiscard]] std::string definitions_in(const std::string& words) const {
        std::string all;
        for (unsigned number = 1; number <= records_; ++number) {
            if (const std::string name = text(" t{} ", number); words.find(name) != std::string::npos) {
                const auto start = header.find(name + '{') + name.size();
                const std::string body = header.substr(start, header.find('\n', start) - start);
                all += text("\n{}{}{}", header.substr(start - name.size() - 6, 6 + name.size()), body,
                            definitions_in(body));
            }
        }
        return all;
    }

private:
    Sample integer(const std::string& type, std::uint64_t limit) {
        const bool is_signed = type.find("unsigned") == std::string::npos && type != "char" && type != "_Bool";
        const std::uint64_t size = random_.below(limit);
        const std::string number = text("{}{}", is_signed && size != 0 && random_.below(2) == 0 ? "-" : "", size);
        return {type, number, number, "@ == " + number};
    }

    Sample real(const std::string& type) {
        const std::string number = text("{}.5", random_.below(200));
        return {type, number, number, "@ == " + number};
    }

    Sample vector(const std::string& type, const std::string& element, unsigned count) {
        std::vector<std::pair<std::string, Sample>> lanes;
        while (lanes.size() < count) {
            lanes.emplace_back(text("[{}]", lanes.size()),
                               element == "float" || element == "double" ? real(element) : integer(element, 100));
        }
        return joined(type, lanes);
    }

    static Sample joined(const std::string& type, const std::vector<std::pair<std::string, Sample>>& parts) {
        Words in_c;
        Words typed;
        Words tests{"1"};
        for (const auto& [access, part] : parts) {
            in_c.push_back(part.in_c);
            typed.push_back(part.typed);
            tests.push_back(replaced(part.test, "@", "@" + access));
        }
        return {type, text("{{{}}}", join(in_c, ", ")), text("{{{}}}", join(typed, ", ")), join(tests, " && ")};
    }

    Sample simple(std::uint64_t kind) {
        constexpr auto integers = std::to_array<std::pair<const char*, std::uint64_t>>({{"_Bool", 2},
                                                                                        {"char", 128},
                                                                                        {"signed char", 128},
                                                                                        {"unsigned char", 256},
                                                                                        {"short", 32768},
                                                                                        {"unsigned short", 65536},
                                                                                        {"int", 1U << 31},
                                                                                        {"unsigned", 1UL << 32},
                                                                                        {"long", 1UL << 63},
                                                                                        {"__int128", 1UL << 63}});
        if (kind < integers.size()) {
            return integer(integers.at(kind).first, integers.at(kind).second);
        }
        switch (kind - integers.size()) {
        case 0:
            return {"void *", "0", "null", "@ == 0"};
        case 1:
            return vector("v2i", "int", 2);
        case 2:
            return vector("v4f", "float", 4);
        case 3:
            return vector("v8s", "short", 8);
        case 4:
            return vector("v4d", "double", 4);
        default:
            return real(std::array{"float", "double", "_Float16", "long double"}.at(kind % 4));
        }
    }

    /// It holds no value, and debug information does not show it.
    const char* unnamed_bit_field() {
        return std::array{"int : 0; ", "__int128 : 0; ", "int : 3; "}.at(random_.below(3));
    }

    std::string empty_member(std::uint64_t number, std::vector<std::pair<std::string, Sample>>* parts) {
        const bool is_array = random_.below(2) == 0;
        if (parts != nullptr) {
            parts->emplace_back("", Sample{"", is_array ? "{{}, {}}" : "{}", "{}", "1"});
        }
        return text("struct empty e{}{}; ", number, is_array ? "[2]" : "");
    }

    /// Half of the records are of one type throughout, as homogeneous aggregates are.
    std::optional<std::uint64_t> only_kind() {
        if (random_.below(2) == 0) {
            return std::nullopt;
        }
        return random_.below(2) == 0 ? 9 + random_.below(14) : random_.below(kinds);
    }

    std::string member_with_no_value(std::uint64_t form, std::uint64_t count, bool is_union,
                                     std::vector<std::pair<std::string, Sample>>& parts) {
        if (form == 5 && (!is_union || !parts.empty())) {
            return empty_member(count, is_union ? nullptr : &parts);
        }
        return form == 4 ? unnamed_bit_field() : "";
    }

    Sample record(unsigned depth, std::optional<std::uint64_t> only) {
        only = only ? only : only_kind();
        const bool is_union = random_.below(6) == 0;
        std::string members;
        std::vector<std::pair<std::string, Sample>> parts;
        for (std::uint64_t count = 1 + random_.below(depth == 0 ? 5 : 2); count > 0; --count) {
            const std::uint64_t kind = only.value_or(random_.below(kinds));
            const std::uint64_t form = random_.below(12);
            Sample part = form == 0 && depth < 2 ? record(depth + 1, only) : simple(kind);
            std::string suffix;
            if (form == 1) {
                part = joined(part.type, {{"[0]", part}, {"[1]", simple(kind)}});
                suffix = "[2]";
            } else if (form == 2 && (!only || is_union)) {
                part = integer(std::array{"int", "int", "long", "__int128"}.at(random_.below(4)), 16);
                suffix = text(" : {}", 5 + random_.below(20));
            } else if (form == 3 && !only && random_.below(4) == 0) {
                suffix = " __attribute__((aligned(16)))";
            } else {
                members += member_with_no_value(form, count, is_union, parts);
            }
            members += text("{} m{}{}; ", part.type, count, suffix);
            if (!is_union || parts.empty()) {
                parts.emplace_back(text(".m{}", count), part);
            }
        }
        const std::string type = text("{} t{}", is_union ? "union" : "struct", ++records_);
        const char* attribute = std::array{" __attribute__((packed))", " __attribute__((packed))",
                                           " __attribute__((packed, aligned(16)))", ""}
                                    .at(std::min<std::uint64_t>(random_.below(16), 3));
        header += text("{} {{ {}}}{};\n", type, members, attribute);
        return joined(type, parts);
    }

    Sample value(unsigned depth) {
        return random_.below(5) < 2 ? record(depth, std::nullopt) : simple(random_.below(kinds));
    }

    static constexpr std::uint64_t kinds = 23;
    Random random_;
    unsigned records_ = 0;
};

void check_against(const std::string& compiler, Target target, std::uint64_t seed, std::uint64_t count) {
    SignatureMaker maker(seed);
    for (std::uint64_t index = 0; index < count; ++index) {
        maker.add(text("f{}", index));
    }
    RoutineOptions options;
    options.run.build = {{write_file("signatures.c", maker.source)}, target, compiler, {"-O1", "-w", "-Wno-psabi"}};
    options.run.declarations.headers = {write_file("signatures.h", maker.header)};
    const Bench bench(options, [](const std::string&) {});
    REQUIRE_EQ(bench.routines().size(), count);
    const auto session = bench.load_subject();
    for (std::size_t index = 0; index < count; ++index) {
        Prototype prototype = bench.routines()[index].prototype;
        const auto& [values, expected] = maker.calls.at(prototype.name);
        const auto start = maker.header.find(text(" {}(", prototype.name));
        INFO(compiler, " ", name_of(target), " seed ", seed,
             maker.header.substr(start, maker.header.find('\n', start) - start));
        Input input = parse_input(prototype, values);
        input.seed = index;
        const Observation seen = session->call({prototype, bench.platform()}, input, 100'000);
        CHECK_MESSAGE(!seen.trouble,
                      maker.definitions_in(maker.header.substr(start, maker.header.find('\n', start) - start)));
        if (seen.returned) {
            CHECK_EQ(result_text(prototype, input, seen), expected);
        }
    }
}

} // namespace

TEST_CASE("calls agree with callees that GCC and Clang compiled") {
    constexpr std::uint64_t batch = 125;
    const Workspace workspace;
    const char* wanted = std::getenv("SIGNATURES");
    for (std::uint64_t done = 0; done < (wanted != nullptr ? std::stoull(wanted) : batch); done += batch) {
        check_against("aarch64-linux-gnu-gcc", Target::linux_os, done, batch);
        check_against("clang-19", Target::linux_os, done + 1, batch);
        check_against("clang-19", Target::macos, done + 2, batch);
    }
}

} // namespace abide::test
