#include "harness/grade/course_systems.hpp"

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <ctime>

namespace abide {
namespace {

/// `format` is strptime's.
std::optional<Moment> parse_time(const std::string& words, const char* format) {
    std::tm parts{};
    const char* rest = strptime(words.c_str(), format, &parts);
    if (rest == nullptr) {
        return std::nullopt;
    }
    Moment moment{timegm(&parts)};
    std::string sign;
    std::int64_t hours = 0;
    std::int64_t minutes = 0;
    if (RE2::PartialMatch(rest, R"(([+-])(\d\d):?(\d\d)$)", &sign, &hours, &minutes)) {
        moment.offset = (sign == "-" ? -60 : 60) * (60 * hours + minutes);
    }
    return moment;
}

/// "Oct 5, 2026 905 PM", or in other locales "5 October 2026 2105" and "2026-10-05 2105".
std::optional<Moment> parse_brightspace_time(std::string words) {
    RE2::Replace(&words, R"((\d{1,2})[_:]?(\d\d)( ?[AaPp][Mm])?$)", R"(\1:\2\3)");
    words = replaced(words, ",", "");
    const bool has_half_of_day = words.ends_with('M') || words.ends_with('m');
    for (const char* date : {"%b %d %Y", "%d %b %Y", "%Y-%m-%d"}) {
        if (const auto moment =
                parse_time(words, text("{} {}", date, has_half_of_day ? "%I:%M %p" : "%H:%M").c_str())) {
            return moment;
        }
    }
    return std::nullopt;
}

/// `path` begins with the part that may name a student. The patterns take bytes, since a name may be in any encoding.
std::optional<DownloadedFile> read_from_start(const std::string& path) {
    static const RE2 moodle(R"((([^/_]*)_(\d+)_assignsubmission_([a-z]+))(?:_?/|_)(.*))", RE2::Latin1);
    static const RE2 brightspace(R"(((\d+)-\d+ - ([^/]+?) - ([^/]*?\d{4}[^/]*?\d{3,4}(?: ?[AaPp][Mm])?)(?:/| - ))(.*))",
                                 RE2::Latin1);
    static const RE2 gradescope(R"((submission_\d+)/(.*))", RE2::Latin1);
    static const RE2 canvas(R"((([^/]*?)(_LATE|_late)?_(\d+)_(?:(\d+)_))([^/]+))", RE2::Latin1);
    static const RE2 canvas_entry(R"(([^/]*?)(_LATE|_late)?_(\d+)_(?:text|link)\.html)", RE2::Latin1);
    DownloadedFile file;
    Student& student = file.student;
    std::string detail;
    if (RE2::FullMatch(path, moodle, &student.feedback_prefix, &student.name, &student.id, &detail, &file.name)) {
        student.system = "Moodle";
        student.feedback_prefix = text("{}_{}_assignsubmission_file_/", student.name, student.id);
        file.name = detail == "file" ? file.name : "";
    } else if (RE2::FullMatch(path, brightspace, &student.feedback_prefix, &student.id, &student.name, &detail,
                              &file.name)) {
        student.system = "Brightspace";
        file.time = parse_brightspace_time(detail);
    } else if (RE2::FullMatch(path, gradescope, &student.id, &file.name)) {
        student.system = "Gradescope";
    } else if (RE2::FullMatch(path, canvas, &student.feedback_prefix, &student.name, &detail, &student.id, &file.serial,
                              &file.name) ||
               RE2::FullMatch(path, canvas_entry, &student.name, &detail, &student.id)) {
        student.system = "Canvas";
        student.is_late = !detail.empty();
    } else {
        return std::nullopt;
    }
    return file;
}

} // namespace

std::optional<DownloadedFile> read_download_path(const Path& path) {
    const std::string& whole = path.native();
    for (std::size_t start = 0;; ++start) {
        if (auto file = read_from_start(whole.substr(start))) {
            return file;
        }
        if (start = whole.find('/', start); start == std::string::npos) {
            return std::nullopt;
        }
    }
}

std::map<std::string, GradescopeSubmission> read_gradescope_metadata(const std::string& yaml) try {
    std::map<std::string, GradescopeSubmission> submissions;
    for (const auto& entry : YAML::Load(yaml)) {
        GradescopeSubmission& submission = submissions[entry.first.as<std::string>()];
        const auto text_in = [](const YAML::Node& node, const char* key) {
            return node[key] && node[key].IsScalar() ? node[key].Scalar() : "";
        };
        for (const YAML::Node& student : entry.second[":submitters"]) {
            submission.students.push_back(
                {"Gradescope", text_in(student, ":name"), text_in(student, ":sid"), text_in(student, ":email")});
        }
        // A time in YAML that names no zone is in UTC.
        submission.time = parse_time(replaced(text_in(entry.second, ":created_at"), "T", " "), "%Y-%m-%d %H:%M:%S");
        if (auto& time = submission.time) {
            time->offset = time->offset.value_or(0);
        }
    }
    return submissions;
} catch (const YAML::Exception& error) {
    throw Error("submission_metadata.yml", text("cannot be read: {}", error.what()),
                "export the submissions from Gradescope again");
}

} // namespace abide
