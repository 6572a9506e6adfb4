#include "harness/grade/download.hpp"

#include "harness/grade/archives.hpp"
#include "harness/grade/course_systems.hpp"
#include "harness/grade/submission.hpp"
#include "harness/input_kind.hpp"

#include <algorithm>

namespace abide {
namespace {

using Visit = std::function<void(const ArchiveEntry&)>;

constexpr std::string_view metadata_name = "submission_metadata.yml";

void visit_file(const Path& file, const Path& shown, const Visit& visit) {
    visit({.path = shown,
           .read = [&](std::uint64_t most) { return std::string(MappedFile(file).characters().substr(0, most)); }});
}

void visit_folder(const Path& folder, const Path& shown, const Visit& visit) {
    std::error_code noticed_by_worker;
    for (std::filesystem::recursive_directory_iterator entry(folder, noticed_by_worker); entry != end(entry);
         entry.increment(noticed_by_worker)) {
        if (const Path path = entry->path().lexically_relative(folder); is_litter(path)) {
            entry.disable_recursion_pending();
        } else if (is_regular_file(entry->symlink_status())) {
            visit_file(entry->path(), shown / path, visit);
        }
    }
}

Path base_name(const Path& operand) {
    const Path path = std::filesystem::absolute(operand).lexically_normal();
    return path.has_filename() ? path.filename() : path.parent_path().filename();
}

/// The plain files, by their paths inside the one operand; or with several, from their base names.
void for_each_file(std::span<const Path> operands, const Visit& visit) {
    for (const Path& operand : operands) {
        if (std::filesystem::is_directory(operand)) {
            visit_folder(operand, operands.size() == 1 ? "" : base_name(operand), visit);
        } else if (operands.size() == 1) {
            for_each_in_archive(operand, [&](const ArchiveEntry& entry) {
                if (entry.kind == ArchiveEntry::Kind::file && !is_litter(entry.path)) {
                    visit(entry);
                }
            });
        } else {
            visit_file(operand, base_name(operand), visit);
        }
    }
}

bool is_wanted(const Path& path, const Words& wanted) {
    const std::string name = in_lower_case(path.filename());
    return std::ranges::any_of(wanted, [&](const std::string& each) { return in_lower_case(each) == name; });
}

bool may_hold_work(const Path& path, const Words& wanted) {
    return is_archive_name(path) || is_wanted(path, wanted) ||
           kind_of(in_lower_case(path.filename())) < InputKind::object;
}

/// A lab's own file may happen to have a name like one of Canvas's.
std::optional<DownloadedFile> classify(const Path& path, const Words& wanted) {
    auto file = read_download_path(path);
    return file && file->student.system == "Canvas" && is_wanted(path, wanted) ? std::nullopt : file;
}

/// For the one operand, in which no system's names were found: a folder or a file each for many students.
void refuse_unknown_class(const Path& operand, const Words& paths, const Words& wanted) {
    constexpr std::size_t least_class = 3; // A student may well hand in two versions.
    std::map<std::string, std::set<Path>> owners;
    for (const Path path : paths) {
        if (is_wanted(path, wanted) && !path.has_parent_path()) {
            return;
        }
        const std::string name = in_lower_case(path.filename());
        for (const std::string& each : wanted) {
            if (name.ends_with(in_lower_case(each))) {
                owners[each].insert(path);
            }
        }
        if (is_archive_name(path)) {
            owners[""].insert(path);
        }
    }
    for (const auto& [name, files] : owners) {
        if (files.size() >= least_class) {
            throw Error(
                operand,
                text("looks like a whole class, with {} and {} more, but not as Canvas, Moodle, Brightspace or "
                     "Gradescope pack one",
                     *files.begin(), files.size() - 1),
                "unpack it, and name each student's folder, archive or file, as in `abide grade lab.toml class/*`");
        }
    }
}

void note_lateness(Student& student, const std::optional<Moment>& handed_in, const Lab& lab) {
    constexpr double seconds_a_day = 86'400;
    if (!lab.due || !handed_in) {
        return;
    }
    if (handed_in->offset && !lab.due->offset) {
        throw Error(lab.path, text("`due` names no time zone, and the times from {} have one", student.system),
                    "add your offset from UTC, as in 2027-01-15T23:59:00-05:00");
    }
    // Times without a zone are the course's own, as the deadline is. A deadline of 23:59 lasts for that whole minute.
    const std::int64_t shift = handed_in->offset ? *handed_in->offset - lab.due->offset.value_or(0) : 0;
    const std::int64_t last_second = lab.due->seconds + (lab.due->seconds % 60 == 0 ? 59 : 0);
    const std::int64_t seconds = handed_in->seconds - shift - last_second;
    student.is_late = seconds > 0;
    student.days_late = static_cast<double>(std::max<std::int64_t>(seconds, 0)) / seconds_a_day;
}

/// The last attempt of one student, or of one group.
struct Attempt {
    DownloadedFile latest;
    std::map<std::string, std::pair<std::uint64_t, std::string>>
        files; ///< By name: its serial, and its path in the download.
};

class Splitter {
public:
    Splitter(std::span<const Path> operands, const Lab& lab) : operands_(operands), lab_(&lab) {}

    void add(const ArchiveEntry& entry) {
        paths.push_back(entry.path);
        if (Path(entry.path).filename() == metadata_name && !classify(entry.path, lab_->files)) {
            metadata_ = entry.read(gibibyte);
        } else if (const auto file = classify(entry.path, lab_->files)) {
            add_to_attempt(entry.path, *file);
        } else if (may_hold_work(entry.path, lab_->files)) {
            strays_.push_back(entry.path);
        }
    }

    /// One name that fits a system's may be a student's own doing, beside the files that the lab wants.
    [[nodiscard]] bool is_download() const {
        const bool has_work = std::ranges::any_of(attempts_, [&](const auto& each) {
            return std::ranges::any_of(each.second.files,
                                       [&](const auto& file) { return may_hold_work(file.first, lab_->files); });
        });
        return has_work && (attempts_.size() > 1 || strays_.empty());
    }

    [[nodiscard]] std::map<std::string, Submission> unpack(const Path& scratch) const {
        if (!strays_.empty() || systems_.size() > 1) {
            throw Error(operands_.front(),
                        text("looks like a class from {}{}", prose_list(Words(systems_.begin(), systems_.end())),
                             strays_.empty() ? "" : text(", but {} is named for no student", strays_.front())),
                        "leave in it only what the one system has packed, and grade the rest apart");
        }
        std::map<std::string, Path> destinations;
        std::multimap<std::string, Submission> by_name;
        const auto groups =
            metadata_ ? read_gradescope_metadata(*metadata_) : std::map<std::string, GradescopeSubmission>{};
        for (const auto& [id, attempt] : attempts_) {
            Path place = scratch / std::to_string(by_name.size());
            make_folder(place);
            for (const auto& [name, file] : attempt.files) {
                destinations[file.second] = place / name;
            }
            // A lone file may have any name.
            if (attempt.files.size() == 1 && lab_->files.size() == 1 &&
                may_hold_work(attempt.files.begin()->first, lab_->files)) {
                place /= attempt.files.begin()->first;
            }
            for (const Student& student : students_of(attempt.latest, groups)) {
                by_name.emplace(printable_name(student.name.empty() ? student.id : student.name),
                                Submission{place, student});
            }
        }
        for_each_file(operands_, [&](const ArchiveEntry& entry) {
            if (const auto found = destinations.find(entry.path); found != destinations.end()) {
                make_folder(found->second.parent_path());
                OutputFile(found->second)
                    .write(entry.read((is_archive_name(entry.path) ? most_unpacked : largest_source) + 1));
            }
        });
        return with_unique_names(by_name);
    }

    Words paths;

private:
    [[nodiscard]] std::map<std::string, Submission>
    with_unique_names(const std::multimap<std::string, Submission>& by_name) const {
        std::map<std::string, Submission> submissions;
        for (const auto& [name, submission] : by_name) {
            const Student& student = submission.student;
            const std::string unique =
                by_name.count(name) == 1
                    ? name
                    : text("{} ({})", name, printable_name(student.id.empty() ? student.email : student.id));
            if (!submissions.emplace(unique, submission).second) {
                throw Error(operands_.front(), text("has two submissions for {}", unique),
                            "delete the one that is not to count");
            }
        }
        return submissions;
    }

    void add_to_attempt(const std::string& path, const DownloadedFile& file) {
        systems_.insert(file.student.system);
        const auto [known, is_new] = attempts_.try_emplace(file.student.id, Attempt{file});
        Attempt& attempt = known->second;
        if (file.student.system == "Brightspace" &&
            file.student.feedback_prefix != attempt.latest.student.feedback_prefix) {
            if (!file.time || !attempt.latest.time) {
                throw Error(path, "has a date that abide cannot read, so it cannot tell which attempt is the last",
                            "download it with Brightspace set to English, or delete the earlier attempts");
            }
            if (file.time->seconds < attempt.latest.time->seconds) {
                return;
            }
            attempt = file.time->seconds > attempt.latest.time->seconds ? Attempt{file} : attempt;
        }
        attempt.latest = file.serial > attempt.latest.serial ? file : attempt.latest;
        // Canvas numbers the files of a second upload. An older one is there only if two downloads were unpacked
        // together.
        const std::string plain = without_copy_number(Path(file.name).filename());
        const bool is_copy = file.serial != 0 && !is_wanted(file.name, lab_->files) &&
                             (is_wanted(plain, lab_->files) || is_archive_name(plain));
        const Path name = Path(is_copy ? plain : file.name).lexically_normal();
        const bool can_be_made =
            name.has_filename() && name.is_relative() && std::ranges::none_of(name, [](const Path& part) {
                return part == ".." || part == "." || part.native().size() > NAME_MAX;
            });
        if (can_be_made && name.native().size() < kibibyte && file.serial >= attempt.files[name].first) {
            attempt.files[name] = {file.serial, path};
        }
    }

    [[nodiscard]] std::vector<Student> students_of(const DownloadedFile& file,
                                                   const std::map<std::string, GradescopeSubmission>& groups) const {
        GradescopeSubmission group{{file.student}, file.time};
        if (file.student.system == "Gradescope") {
            const auto found = groups.find(file.student.id);
            if (found == groups.end() || found->second.students.empty()) {
                throw Error(operands_.front(),
                            text("looks like a class from Gradescope, but no {} says whose {} is", metadata_name,
                                 file.student.id),
                            "name the whole export, packed or unpacked");
            }
            group = found->second;
        } else if (file.student.system == "Brightspace" && !file.time && lab_->due) {
            throw Error(file.student.feedback_prefix,
                        "has a date that abide cannot read, so it cannot tell whether that is late",
                        "download it with Brightspace set to English");
        }
        for (Student& student : group.students) {
            note_lateness(student, group.time, *lab_);
        }
        return group.students;
    }

    std::span<const Path> operands_;
    const Lab* lab_;
    std::map<std::string, Attempt> attempts_; ///< By the student's id.
    std::set<std::string> systems_;
    Words strays_;
    std::optional<std::string> metadata_;
};

/// With several operands, only their own names count: what a student has packed says nothing of the others.
bool may_be_download(std::span<const Path> operands, const Words& wanted) {
    if (operands.size() == 1) {
        return std::filesystem::is_directory(operands.front()) || is_archive_name(operands.front());
    }
    const auto is_named_by_system = [&](const Path& operand) {
        return classify(std::filesystem::is_directory(operand) ? base_name(operand) / "x" : base_name(operand), wanted)
            .has_value();
    };
    const auto is_beside_the_point = [&](const Path& operand) {
        return !std::filesystem::is_directory(operand) && !may_hold_work(operand, wanted);
    };
    return std::ranges::all_of(operands,
                               [&](const Path& each) { return is_named_by_system(each) || is_beside_the_point(each); });
}

} // namespace

std::map<std::string, Submission> split_download(std::span<const Path> operands, const Lab& lab, const Path& scratch) {
    if (!may_be_download(operands, lab.files)) {
        return {};
    }
    Splitter splitter(operands, lab);
    try {
        for_each_file(operands, [&](const ArchiveEntry& entry) { splitter.add(entry); });
    } catch (const Error&) {
        if (splitter.is_download()) {
            throw;
        }
        return {}; // A student's damaged archive is for the feedback to explain.
    }
    if (splitter.is_download()) {
        return splitter.unpack(scratch);
    }
    if (operands.size() == 1) {
        refuse_unknown_class(operands.front(), splitter.paths, lab.files);
    }
    return {};
}

std::string system_of_class(const Words& paths, const Words& wanted) {
    std::map<std::string, std::set<std::string>> students;
    for (const std::string& path : paths.size() > 1 ? paths : Words{}) {
        // Most submissions hold just the lab's files, and need no patterns.
        const auto file = path.find_first_of("_-") != std::string::npos ? classify(path, wanted) : std::nullopt;
        if (file &&
            (is_wanted(without_copy_number(Path(file->name).filename()), wanted) || is_archive_name(file->name)) &&
            students[file->student.system].insert(file->student.id).second &&
            students[file->student.system].size() > 1) {
            return file->student.system;
        }
    }
    return {};
}

} // namespace abide
