#include "harness/grade/marks.hpp"

#include "support/error.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace abide {
namespace {

using Stored = nlohmann::ordered_json;

/// So that 0.1 and 0.2 make 0.3.
double rounded_points(double points) {
    return std::round(points * 1e6) / 1e6;
}

Stored number_json(double points) {
    return points == std::floor(points) ? Stored(static_cast<std::int64_t>(points)) : Stored(points);
}

template <typename T, typename Convert>
Stored list_json(const std::vector<T>& items, Convert convert) {
    Stored list = Stored::array();
    std::ranges::transform(items, std::back_inserter(list), convert);
    return list;
}

template <typename Convert>
auto parse_list(const Stored& list, Convert convert) {
    std::vector<decltype(convert(list))> items;
    std::ranges::transform(list, std::back_inserter(items), convert);
    return items;
}

Stored slot_json(const FramePicture::Slot& slot) {
    return {{"offset", slot.offset}, {"size", slot.size}, {"label", slot.label}};
}

FramePicture::Slot parse_slot(const Stored& json) {
    return {json.at("offset"), json.at("size"), json.at("label")};
}

Stored marked_finding_json(const MarkedFinding& finding) {
    Stored json{{"rule", finding.rule}, {"severity", finding.severity}, {"file", finding.file},
                {"line", finding.line}, {"message", finding.message},   {"label", finding.label},
                {"fix", finding.fix}};
    if (const auto& frame = finding.frame) {
        json["frame"] = {{"sp", frame->sp},
                         {"saves", list_json(frame->saves, slot_json)},
                         {"accesses", list_json(frame->accesses, slot_json)}};
    }
    return json;
}

MarkedFinding parse_finding(const Stored& json) {
    MarkedFinding finding{json.at("rule"),    json.at("severity"), json.at("file"), json.at("line"),
                          json.at("message"), json.at("label"),    json.at("fix")};
    if (const auto frame = json.find("frame"); frame != json.end()) {
        finding.frame = {frame->at("sp"), parse_list(frame->at("saves"), parse_slot),
                         parse_list(frame->at("accesses"), parse_slot)};
    }
    return finding;
}

Audience parse_audience(const Stored& json) {
    const auto index =
        std::ranges::find(audience_names, json.at("visibility").get<std::string>()) - audience_names.begin();
    return std::min(static_cast<Audience>(index), Audience::hidden);
}

/// A member that says nothing is left out.
void add_if(Stored& json, const char* name, bool holds, const Stored& value) {
    if (holds) {
        json[name] = value;
    }
}

template <typename T>
std::optional<T> parse_optional(const Stored& json, const char* name) {
    return json.contains(name) && !json.at(name).is_null() ? std::optional(json.at(name).get<T>()) : std::nullopt;
}

Stored student_json(const Student& student) {
    Stored json{{"system", student.system},
                {"name", student.name},
                {"id", student.id},
                {"email", student.email},
                {"feedback_prefix", student.feedback_prefix},
                {"late", student.is_late}};
    add_if(json, "days_late", student.days_late.has_value(), student.days_late.value_or(0));
    return json;
}

Student parse_student(const Stored& json) {
    return {json.at("system"),
            json.at("name"),
            json.at("id"),
            json.at("email"),
            json.at("feedback_prefix"),
            json.at("late"),
            parse_optional<double>(json, "days_late")};
}

Stored submission_json(const SubmissionMarks& marks) {
    const auto test_json = [&](const TestMark& test) {
        Stored json{{"name", test.name},
                    {"score", marks.is_graded() ? number_json(test.score()) : Stored()},
                    {"max_score", number_json(test.max_score)},
                    {"visibility", name_of(test.visibility)},
                    {"status", test.status},
                    {"output", test.output},
                    {"findings", list_json(test.findings, marked_finding_json)}};
        add_if(json, "extra_credit", test.is_extra_credit, true);
        add_if(json, "instructions", test.instructions.has_value(), test.instructions.value_or(0));
        return json;
    };
    const auto penalty_json = [](const Penalty& penalty) -> Stored {
        return {{"rule", penalty.rule},
                {"points", number_json(penalty.points)},
                {"visibility", name_of(penalty.visibility)}};
    };
    const auto source_json = [](const SourceText& source) -> Stored {
        return {{"name", source.name}, {"text", source.text}};
    };
    Stored json{{"name", marks.name},
                {"score", marks.has_mark() ? number_json(marks.score()) : Stored()},
                {"max_score", number_json(marks.max_score())},
                {"failure", marks.is_graded() ? Stored() : Stored(marks.failure)},
                {"target", marks.target},
                {"messages", marks.messages},
                {"tests", list_json(marks.tests, test_json)},
                {"penalties", list_json(marks.penalties, penalty_json)},
                {"sources", list_json(marks.sources, source_json)}};
    const Adjustment& adjustment = marks.adjustment;
    add_if(json, "student", !marks.student.system.empty() || marks.student.is_late, student_json(marks.student));
    add_if(json, "late_penalty", marks.late_penalty != 0, number_json(marks.late_penalty));
    add_if(json, "added_points", adjustment.points != 0, number_json(adjustment.points));
    add_if(json, "set_mark", adjustment.mark.has_value(), number_json(adjustment.mark.value_or(0)));
    add_if(json, "comment", !adjustment.comment.empty(), adjustment.comment);
    return json;
}

SubmissionMarks parse_submission(const Stored& json) {
    const auto parse_test = [](const Stored& test) {
        return TestMark{test.at("name"),
                        test.at("max_score"),
                        parse_audience(test),
                        test.at("status"),
                        test.at("output"),
                        parse_list(test.at("findings"), parse_finding),
                        test.value("extra_credit", false),
                        parse_optional<double>(test, "score"),
                        parse_optional<std::uint64_t>(test, "instructions")};
    };
    return {
        json.at("name"),
        json.at("failure").is_null() ? "" : json.at("failure").get<std::string>(),
        json.at("target"),
        json.at("messages"),
        parse_list(json.at("tests"), parse_test),
        parse_list(
            json.at("penalties"),
            [](const Stored& each) { return Penalty{each.at("rule"), each.at("points"), parse_audience(each)}; }),
        parse_list(json.at("sources"), [](const Stored& each) { return SourceText{each.at("name"), each.at("text")}; }),
        json.contains("student") ? parse_student(json.at("student")) : Student{},
        json.value("late_penalty", 0.0),
        {json.value("added_points", 0.0), parse_optional<double>(json, "set_mark"), json.value("comment", "")}};
}

} // namespace

Gradebook read_gradebook(const Path& file) try {
    const Stored json = Stored::parse(read_text(file));
    if (json.at("version") != 1) {
        throw Error(file, "was written by a later release of abide", "merge with that release");
    }
    return {json.at("lab"),
            json.at("fingerprint"),
            {json.at("shard").at(0), json.at("shard").at(1)},
            parse_list(json.at("submissions"), parse_submission),
            {json.value("late_percent", 0.0), json.value("late_percent_per_day", 0.0)}};
} catch (const Stored::exception& error) {
    throw Error(file, text("is not the result of `abide grade --json` ({})", error.what()),
                "name the files that the shards wrote");
}

double SubmissionMarks::score(Audience most) const {
    if (adjustment.mark && most == Audience::hidden) {
        return *adjustment.mark;
    }
    double total = 0;
    for (const TestMark& test : tests) {
        total += test.visibility <= most ? test.score() : 0;
    }
    for (const Penalty& penalty : penalties) {
        total -= penalty.visibility <= most ? penalty.points : 0;
    }
    // Points that the teacher adds are not lost to a penalty that the tests could not pay.
    return std::max(0.0, rounded_points(std::max(0.0, total - late_penalty) + adjustment.points));
}

double SubmissionMarks::max_score(Audience most) const {
    double total = 0;
    for (const TestMark& test : tests) {
        total += test.visibility <= most ? test.weight() : 0;
    }
    return rounded_points(total);
}

std::string marks_json(const SubmissionMarks& marks) {
    return submission_json(marks).dump(-1, ' ', false, Stored::error_handler_t::replace);
}

std::string gradebook_json(const Gradebook& book) {
    // A submission to a line, and no tree of the whole class in memory.
    Stored head{{"version", 1},
                {"lab", book.lab},
                {"fingerprint", book.fingerprint},
                {"shard", {book.shard.number, book.shard.count}}};
    add_if(head, "late_percent", book.late.percent != 0, book.late.percent);
    add_if(head, "late_percent_per_day", book.late.percent_per_day != 0, book.late.percent_per_day);
    std::string json = head.dump(-1, ' ', false, Stored::error_handler_t::replace);
    json.back() = ',';
    json += "\"submissions\":[";
    for (const SubmissionMarks& marks : book.submissions) {
        json += (&marks == book.submissions.data() ? "\n" : ",\n") + marks_json(marks);
    }
    return json + "\n]}\n";
}

SubmissionMarks parse_marks(std::string_view json) {
    return parse_submission(Stored::parse(json));
}

Gradebook merge_gradebooks(std::span<const Path> files) {
    Gradebook whole;
    std::map<std::string, SubmissionMarks> by_name;
    std::map<unsigned, std::set<unsigned>> shards;
    for (const Path& file : files) {
        Gradebook part = read_gradebook(file);
        if (!whole.fingerprint.empty() && part.fingerprint != whole.fingerprint) {
            throw Error(file, text("was graded with other lab files than {}", files.front()),
                        "grade all parts with the same lab");
        }
        whole = {.lab = part.lab, .fingerprint = part.fingerprint, .late = part.late};
        shards[part.shard.count].insert(part.shard.number);
        for (SubmissionMarks& marks : part.submissions) {
            const auto [known, is_new] = by_name.try_emplace(marks.name, marks);
            if (!is_new && known->second.is_graded() && marks.is_graded() &&
                marks_json(known->second) != marks_json(marks)) {
                throw Error(file, text("has other results for {} than an earlier file", marks.name),
                            "give two submissions different names, or leave out the older results");
            }
            if (marks.is_graded()) {
                known->second = std::move(marks);
            }
        }
    }
    for (const auto& [count, numbers] : shards) {
        for (unsigned number = 1; number <= count; ++number) {
            if (!numbers.contains(number)) {
                throw Error("merge", text("shard {}/{} is missing", number, count), "name the results of every shard");
            }
        }
    }
    for (auto& [name, marks] : by_name) {
        whole.submissions.push_back(std::move(marks));
    }
    return whole;
}

} // namespace abide
