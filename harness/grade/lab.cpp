#include "harness/grade/lab_table.hpp"

#include "emulator/a64/disassembler.hpp"
#include "harness/allow_list.hpp"
#include "harness/input_kind.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <bit>
#include <charconv>

namespace abide {
namespace {

/// The lab's own value of these holds for every test.
constexpr std::string_view shared_keys =
    " max_instructions must_not_call must_not_use ignore_whitespace ignore_case tolerance labels no_leaks ";
constexpr std::string_view lab_keys = "name files target reference solution provided headers strict m4 cflags ldflags "
                                      "allow penalties seed max_memory max_output late test";
constexpr std::string_view test_keys =
    "name points visibility with files args stdin stdout stderr must_recurse must_call must_use allow hint "
    "extra_credit points_by_instructions before after ";
constexpr std::string_view routine_keys = "proto returns buffers random runs read_block";
constexpr std::string_view program_keys = "status input_files output_files reference";
constexpr std::uint64_t largest_budget = 1'000'000'000'000;

Words instruction_patterns(const LabTable& table, std::string_view key) {
    Words patterns = table.strings(key);
    Words known = patterns.empty() ? Words{} : all_mnemonics();
    for (const char* condition : {"eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"}) {
        known.push_back(text("b.{}", condition));
    }
    for (std::string& pattern : patterns) {
        std::ranges::transform(pattern, pattern.begin(),
                               [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
        pattern = replaced(replaced(pattern, "b.cc", "b.lo"), "b.cs", "b.hs");
        if (std::ranges::none_of(
                known, [&](const std::string& name) { return fnmatch(pattern.c_str(), name.c_str(), 0) == 0; })) {
            table.refuse(key, text("names {}, which is no instruction", pattern),
                         "write a mnemonic as objdump does, such as mul or b.eq, or a pattern such as *mul*");
        }
    }
    return patterns;
}

void require_plain_name(const LabTable& table, std::string_view key, const std::string& name) {
    if (name.empty() || name.starts_with('.') || name.starts_with('-') ||
        name.find_first_of(std::string_view("/\\\"\n\0", 5)) != std::string::npos) {
        table.refuse(key, text("names \"{}\", which is not a plain file name", name), "leave out the folder");
    }
}

void read_routine_test(const LabTable& table, const Lab& lab, LabTest& test) {
    test.returns = table.value("returns");
    table.for_each("buffers", [&](const LabTable& buffers, const std::string& name) {
        test.buffers[name] = buffers.value(name).value_or(LabValue{});
    });
    test.runs = table.whole("runs", 1, 100'000).value_or(100);
    test.read_block = table.whole("read_block", 1, page_size);
    if (!std::has_single_bit(test.read_block.value_or(1))) {
        table.refuse("read_block", "is not a power of two", "write 1, 8, 16 or the like");
    }
    const auto is_given = [](const std::optional<ExpectedText>& each) { return each && !each->is_open(); };
    const bool expects = test.states_values() || is_given(test.expected.output) || is_given(test.expected.errors);
    if (const auto& errors = test.expected.errors;
        (errors && errors->is_open()) || (expects && test.expected.output && !is_given(test.expected.output))) {
        table.refuse("proto", "has an output with no text to expect", "add `equals`, `file`, `contains` or `regex`");
    }
    if (!expects && !test.before.empty()) {
        table.refuse("before", "cannot be set in the reference",
                     "give the test `returns`, `buffers`, `after` or `stdout`");
    }
    if (table.has("random")) {
        Words& specifications = test.random.emplace();
        table.for_each("random", [&](const LabTable& random, const std::string& name) {
            specifications.push_back(name + '=' + random.string(name).value_or(""));
        });
        if (expects || table.has("args") || table.has("stdin")) {
            table.refuse("random", "goes with no fixed values", "put those in a test of their own");
        }
    } else if (table.has("runs")) {
        table.refuse("runs", "is for random tests", "add `random`, or remove it");
    }
    if (!expects && !lab.reference) {
        table.refuse("proto", "has nothing to be compared with",
                     "give the test `returns`, `buffers`, `after` or `stdout`, or give the lab a `reference`");
    }
}

/// What a test leaves open is taken from the reference program. One that states nothing takes its output and status.
void read_reference_program(const LabTable& table, const Lab& lab, LabTest& test) {
    ExpectedOutput& expected = test.expected;
    const bool states_nothing =
        !expected.status && !expected.output && !expected.errors && expected.files.empty() && test.after.empty();
    const auto is_open = [](const std::optional<ExpectedText>& each) { return each && each->is_open(); };
    const bool leaves_open =
        is_open(expected.output) || is_open(expected.errors) ||
        std::ranges::any_of(expected.files, [](const auto& each) { return each.second.is_open(); });
    if (!states_nothing && !leaves_open && !table.has("reference")) {
        return;
    }
    test.reference_program = table.files("reference");
    if (test.reference_program.empty() && lab.reference) {
        test.reference_program = {*lab.reference};
    }
    if (test.reference_program.empty()) {
        throw Error(test.place,
                    states_nothing ? "this test expects nothing" : "this test has an output with no text to expect",
                    "give it `proto` for a routine; or for a program `stdout`, `status`, `output_files`, or a "
                    "`reference` to compare with");
    }
    if (!expected.output && (states_nothing || table.has("reference"))) {
        expected.output = test.usual_text;
    }
}

void read_program_test(const LabTable& table, const Lab& lab, LabTest& test) {
    test.expected.status = table.whole("status", 0, 255);
    table.for_each("input_files", [&](const LabTable& inner, const std::string& name) {
        require_plain_name(inner, name, name);
        test.input_files[name] = inner.contents(name).value_or("");
    });
    table.for_each("output_files", [&](const LabTable& inner, const std::string& name) {
        require_plain_name(inner, name, name);
        test.expected.files[name] = inner.expected_text(name, test.usual_text).value_or(ExpectedText{});
    });
    read_reference_program(table, lab, test);
    if (std::ranges::count(test.arguments, LabValue::Kind::list, &LabValue::kind) != 0) {
        table.refuse("args", "holds a list", "a program takes strings");
    }
}

void read_points(const LabTable& table, LabTest& test) {
    test.is_extra_credit = table.flag("extra_credit");
    test.points = table.number("points").value_or(table.has("points_by_instructions") ? 0 : 1);
    table.for_each("points_by_instructions", [&](const LabTable& steps, const std::string& key) {
        const std::string digits = replaced(key, "_", "");
        std::uint64_t count = 0;
        if (std::from_chars(digits.data(), digits.data() + digits.size(), count).ptr != digits.data() + digits.size() ||
            count == 0) {
            steps.refuse(key, "is not a number of instructions",
                         "write points_by_instructions = { 500 = 3, 2000 = 1 }");
        }
        test.points_by_instructions[count] = steps.number(key).value_or(0);
    });
    double less = test.points;
    for (auto step = test.points_by_instructions.rbegin(); step != test.points_by_instructions.rend(); ++step) {
        if (step->second < std::exchange(less, step->second)) {
            table.refuse("points_by_instructions", "gives a faster solution fewer points than a slower one",
                         "each entry is instructions = points, and `points` is what a slower solution gets");
        }
    }
}

void read_subject(const LabTable& table, const LabTable& top, const Lab& lab, LabTest& test) {
    test.files = table.has("files") ? table.strings("files") : lab.files;
    for (const std::string& name : test.files) {
        if (std::ranges::count(lab.files, name) == 0) {
            table.refuse("files", text("names {}, which is not among the lab's `files`", name),
                         "write one of " + join(lab.files, ", "));
        }
    }
    if (std::ranges::none_of(test.files, [](const std::string& name) { return kind_of(name) < InputKind::object; })) {
        table.refuse("files", "names no source", "list the handed-in files that this test is about");
    }
    test.labels = top.string("labels").value_or("") + table.string("labels").value_or("");
    for (const auto& [key, values] : {std::pair{"before", &test.before}, {"after", &test.after}}) {
        table.for_each(key, [all = values](const LabTable& inner, const std::string& name) {
            (*all)[name] = inner.value(name).value_or(LabValue{});
        });
        if (!values->empty() && test.labels.empty()) {
            table.refuse(key, "names labels whose types are not known",
                         R"(declare them as C does: labels = "int total; long table[4];")");
        }
    }
}

void read_late_policy(const LabTable& top, Lab& lab) {
    constexpr double whole = 100;
    if (const auto late = top.inner("late", "due percent percent_per_day")) {
        lab.due = late->moment("due");
        lab.late = {late->number("percent").value_or(0), late->number("percent_per_day").value_or(0)};
        if (lab.late.percent > whole || lab.late.percent_per_day > whole) {
            top.refuse("late", "takes more than 100 percent", "write 10 for a tenth of the lab's points");
        }
    }
}

LabTest read_test(const toml::table& node, const LabTable& top, Lab& lab) {
    static_cast<void>(LabTable(node, lab, text("{}{}{} {}", shared_keys, test_keys, routine_keys, program_keys)));
    const LabTable table(
        node, lab,
        text("{}{}{}", shared_keys, test_keys, node.contains("proto") ? routine_keys : text("proto {}", program_keys)));
    LabTest test{.name = table.string("name").value_or(text("test {}", lab.tests.size() + 1)),
                 .place = table.place(),

                 .visibility = static_cast<Audience>(table.choice("visibility", audience_names)),
                 .with = table.files("with")};
    if (std::ranges::count(lab.tests, test.name, &LabTest::name) != 0) {
        table.refuse("name", "is that of an earlier test", "give each test its own");
    }
    if (std::ranges::count(test.with, InputKind::unknown, kind_of) != 0) {
        table.refuse("with", "names a file that is not a source or an object",
                     "a header needs no mention if it lies beside its source");
    }
    test.requirements = {table.flag("must_recurse"), table.strings("must_call"),
                         top.strings("must_not_call") + table.strings("must_not_call"),
                         instruction_patterns(table, "must_use"),
                         instruction_patterns(top, "must_not_use") + instruction_patterns(table, "must_not_use")};
    test.prototype = table.string("proto").value_or("");
    test.max_instructions = (table.has("max_instructions") ? table : top)
                                .whole("max_instructions", 1, largest_budget)
                                .value_or(test.calls_routine() ? 10'000'000 : 100'000'000);
    const LabValue arguments = table.value("args").value_or(LabValue{LabValue::Kind::list});
    if (arguments.kind != LabValue::Kind::list) {
        table.refuse("args", "is not a list", "put the values in [ ]");
    }
    test.arguments = arguments.items;
    test.input = table.contents("stdin").value_or("");
    test.usual_text = {.ignores_case = table.flag("ignore_case", top.flag("ignore_case")),
                       .ignores_whitespace = table.flag("ignore_whitespace", top.flag("ignore_whitespace"))};
    test.expected = {table.expected_text("stdout", test.usual_text), table.expected_text("stderr", test.usual_text)};
    test.hint = table.string("hint").value_or("");
    test.forbids_leaks = table.flag("no_leaks", top.flag("no_leaks"));
    test.allowances = lab.allowances;
    for (const std::string& entry : table.strings("allow")) {
        test.allowances.push_back(parse_allowance(entry, table.place("allow")));
    }
    read_points(table, test);
    read_subject(table, top, lab, test);
    test.tolerance = (table.has("tolerance") ? table : top).number("tolerance");
    test.calls_routine() ? read_routine_test(table, lab, test) : read_program_test(table, lab, test);
    return test;
}

void read_files_to_hand_in(const LabTable& top, Lab& lab) {
    lab.files = top.strings("files");
    if (std::ranges::none_of(lab.files, [](const std::string& name) { return kind_of(name) < InputKind::object; })) {
        top.refuse("files", "names no source", R"(list what a student hands in, as in files = ["pow.s"])");
    }
    for (const std::string& name : lab.files) {
        require_plain_name(top, "files", name);
        if (kind_of(name) == InputKind::object || kind_of(name) == InputKind::shared_library) {
            top.refuse("files", text("names {}, which is not a source", name), "students hand in sources and headers");
        }
        if (std::ranges::count_if(
                lab.files, [&](const std::string& other) { return strcasecmp(name.c_str(), other.c_str()) == 0; }) >
                1 ||
            std::ranges::count(lab.provided, Path(name), &Path::filename) != 0) {
            top.refuse("files", text("names {} twice, or it is provided as well", name),
                       "letter case does not tell files apart");
        }
    }
}

} // namespace

Lab read_lab(const Path& path) {
    constexpr std::array<std::string_view, 3> target_names{"linux", "macos", "both"};
    const toml::table document = parse_toml(path, "lab file");
    const Path absolute = std::filesystem::absolute(path).lexically_normal();
    Lab lab{.path = path, .folder = absolute.parent_path(), .used_files = {absolute}};
    const LabTable top(document, lab, text("{}{}", lab_keys, shared_keys));
    lab.name = top.string("name").value_or(path.stem());
    lab.targets =
        std::array<std::vector<Target>, 3>{{{Target::linux_os}, {Target::macos}, {Target::linux_os, Target::macos}}}.at(
            top.choice("target", target_names));
    if (top.string("reference")) {
        lab.reference = top.files("reference").front();
    }
    if (const auto solution = top.string("solution")) {
        lab.solution = path.parent_path() / *solution;
    }
    lab.provided = top.files("provided");
    lab.headers = top.files("headers");
    read_files_to_hand_in(top, lab);
    lab.strict = top.flag("strict");
    lab.uses_m4 = top.flag("m4");
    lab.compile_flags = top.strings("cflags");
    lab.link_flags = top.strings("ldflags");
    for (const std::string& entry : top.strings("allow")) {
        lab.allowances.push_back(parse_allowance(entry, top.place("allow")));
    }
    top.for_each("penalties", [&](const LabTable& penalties, const std::string& key) {
        const double points = penalties.number(key).value_or(0);
        if (key != "default") {
            lab.penalties[rule_named(key, penalties.place(key)).rule] = points;
            return;
        }
        for (const RuleText& rule : all_rules()) {
            lab.penalties.try_emplace(rule.rule, points);
        }
    });
    read_late_policy(top, lab);
    lab.seed = top.whole("seed", 0, std::numeric_limits<std::int64_t>::max()).value_or(1);
    lab.max_memory = top.whole("max_memory", 4, 65536).value_or(256) * mebibyte;
    lab.max_output = top.whole("max_output", 1, 65536).value_or(1024) * kibibyte;
    const toml::array* tests = document["test"].as_array();
    if (tests == nullptr || !tests->is_array_of_tables()) {
        top.refuse("test", "is missing, or not a list of tables", "begin each test with [[test]]");
    }
    for (const toml::node& node : *tests) {
        lab.tests.push_back(read_test(*node.as_table(), top, lab));
    }
    return lab;
}

} // namespace abide
