#include "harness/grade/submission.hpp"

#include "harness/input_kind.hpp"

#include "harness/grade/archives.hpp"
#include "harness/grade/download.hpp"

#include <algorithm>

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <re2/re2.h>

namespace abide {
namespace {

constexpr std::size_t most_entries = 20'000;
constexpr std::size_t longest_path = 1024;

std::size_t archive_ending_size(const Path& path) {
    const std::string name = in_lower_case(path.filename());
    constexpr std::array<std::string_view, 7> endings{".zip",     ".tar",    ".tar.gz", ".tgz",
                                                      ".tar.bz2", ".tar.xz", ".tar.zst"};
    const auto* found = std::ranges::find_if(endings, [&](std::string_view ending) { return name.ends_with(ending); });
    return found != endings.end() ? found->size() : 0;
}

struct Candidate {
    std::string path;
    std::string contents;
    std::string defect; ///< Why it cannot be used.
};

class FileSearch {
public:
    explicit FileSearch(const Words& wanted) : wanted_(&wanted), found_(wanted.size()), copies_(wanted.size()) {}

    void add_single_file(const Path& file) {
        if (wanted_->size() == 1) {
            found_.front().push_back(read_file(file, file.filename()));
        } else if (auto* list = note(file.filename())) {
            list->push_back(read_file(file, file.filename()));
        }
    }

    void add_folder(const Path& folder) {
        std::vector<Path> archives;
        for (auto entry = std::filesystem::recursive_directory_iterator(folder); entry != end(entry); ++entry) {
            const Path path = entry->path().lexically_relative(folder);
            const auto type = entry->symlink_status().type();
            if (is_litter(path)) {
                entry.disable_recursion_pending();
            } else if (auto* list = note(path, type == std::filesystem::file_type::directory)) {
                list->push_back(type == std::filesystem::file_type::regular
                                    ? read_file(entry->path(), path)
                                    : Candidate{path, "", "is a link, or not a plain file"});
            } else if (type == std::filesystem::file_type::regular && archive_ending_size(path) != 0) {
                archives.push_back(path);
            }
        }
        // Course systems put what a student has uploaded in a folder.
        std::ranges::sort(archives);
        for (const Path& archive :
             std::ranges::all_of(found_, &std::vector<Candidate>::empty) ? archives : std::vector<Path>{}) {
            add_archive(folder / archive, archive / "");
        }
    }

    void add_archive(const Path& file, const std::string& prefix) {
        for_each_in_archive(file, [&](const ArchiveEntry& entry) {
            unpacked_ += std::min(entry.size, most_unpacked + 1);
            const std::string path = prefix + entry.path;
            auto* list = note(path, entry.kind == ArchiveEntry::Kind::folder || is_litter(path));
            if (list != nullptr && entry.kind == ArchiveEntry::Kind::file) {
                const std::string contents = entry.read(largest_source + 1);
                unpacked_ += contents.size(); // The header may have lied.
                list->push_back(contents.size() > largest_source ? Candidate{path, "", "is larger than 1 MiB"}
                                                                 : Candidate{path, contents});
            } else if (list != nullptr) {
                list->push_back({path, "", "is a link, or not a plain file"});
            }
        });
    }

    /// Among other submissions a whole class would pass for one student.
    void require_one_student(const Path& submission) const {
        if (const std::string system = system_of_class({others_.begin(), others_.end()}, *wanted_); !system.empty()) {
            throw ToolFailure(submission.filename(), text("is a whole class from {}", system),
                              "grade it by itself, with no other submission");
        }
    }

    [[nodiscard]] HandedIn choose(std::size_t index) const {
        const std::string& name = (*wanted_)[index];
        std::map<std::string, HandedIn> distinct;
        std::set<std::string> texts;
        for (const Candidate& candidate : found_[index].empty() ? copies_[index] : found_[index]) {
            const HandedIn file = cleaned(candidate);
            if (const auto* contents = std::get_if<std::string>(&file);
                contents == nullptr || texts.insert(*contents).second) {
                distinct.emplace(distinct.contains(candidate.path) ? candidate.path + " again" : candidate.path, file);
            }
        }
        if (distinct.size() == 1) {
            return distinct.begin()->second;
        }
        Words paths;
        std::ranges::transform(distinct, std::back_inserter(paths), [](const auto& each) { return each.first; });
        if (distinct.empty()) {
            return Error(name,
                         text("is missing from the submission, which holds {}",
                              others_.empty() ? "no file" : some_of({others_.begin(), others_.end()})),
                         std::ranges::any_of(others_, archive_ending_size)
                             ? "hand it in under that name, and not in an archive inside another"
                             : "hand it in under that name");
        }
        return Error(name, text("the submission has {} different candidates for it: {}", paths.size(), some_of(paths)),
                     "hand in only one");
    }

private:
    static std::string some_of(Words names) {
        constexpr std::size_t most = 6;
        if (names.size() > most) {
            names[most] = text("{} more", names.size() - most);
            names.resize(most + 1);
        }
        return prose_list(names);
    }

    static HandedIn cleaned(const Candidate& candidate) try {
        if (!candidate.defect.empty()) {
            throw Error(candidate.path, candidate.defect, "hand in the source itself");
        }
        std::string contents = cleaned_text(candidate.contents, candidate.path);
        return trimmed(replaced(contents, "\n", "")).empty()
                   ? HandedIn(Error(candidate.path, "the file is empty", "save it, and hand it in again"))
                   : contents;
    } catch (const Error& error) {
        return error;
    }

    static Candidate read_file(const Path& file, const std::string& shown) {
        try {
            const MappedFile mapped(file);
            return mapped.bytes().size() > largest_source ? Candidate{shown, "", "is larger than 1 MiB"}
                                                          : Candidate{shown, std::string(mapped.characters())};
        } catch (const Error& error) {
            throw ToolFailure("grade", error.what(), error.advice());
        }
    }

    /// Counts the entry, and returns the list that it belongs in if it is wanted.
    std::vector<Candidate>* note(const Path& path, bool is_ignored = false) {
        if (++entries_ > most_entries || unpacked_ > most_unpacked || path.native().size() > longest_path) {
            throw Error("the submission",
                        text("holds more than {} files or {} MiB, or a path of more than {} bytes", most_entries,
                             most_unpacked / mebibyte, longest_path),
                        "hand in only the sources");
        }
        if (is_ignored) {
            return nullptr;
        }
        others_.insert(path);
        const std::string name = in_lower_case(path.filename());
        for (const auto& [spelling, lists] : {std::pair(name, &found_), {without_copy_number(name), &copies_}}) {
            if (const auto wanted = std::ranges::find(*wanted_, spelling, in_lower_case); wanted != wanted_->end()) {
                return &(*lists)[static_cast<std::size_t>(wanted - wanted_->begin())];
            }
        }
        return nullptr;
    }

    const Words* wanted_;
    std::vector<std::vector<Candidate>> found_;
    std::vector<std::vector<Candidate>> copies_; ///< They count only if there is none of the very name.
    std::set<std::string> others_;
    std::size_t entries_ = 0;
    std::uint64_t unpacked_ = 0;
};

} // namespace

std::string in_lower_case(std::string name) {
    std::ranges::transform(name, name.begin(),
                           [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
    return name;
}

bool is_litter(const Path& path) {
    return std::ranges::any_of(path, [](const Path& part) {
        return part == "__MACOSX" || (part.native().starts_with('.') && part != "." && part != "..");
    });
}

std::string without_copy_number(const Path& name) {
    static const RE2 number(R"(( ?\(\d+\)|-\d+)$)", RE2::Latin1);
    std::string stem = name.stem();
    RE2::Replace(&stem, number, "");
    return stem + name.extension().native();
}

std::string printable_name(const std::string& name) {
    bool is_unicode = true;
    try {
        static_cast<void>(nlohmann::json(name).dump());
    } catch (const nlohmann::json::type_error&) {
        is_unicode = false;
    }
    std::string printable;
    for (const char each : name) {
        const auto byte = static_cast<unsigned char>(each);
        const bool is_shown = byte < 0x80 ? std::isprint(byte) != 0 || byte == '\t' || byte == '\n' : is_unicode;
        printable += is_shown ? std::string(1, each) : text("%{:02X}", byte);
    }
    return printable;
}

std::vector<HandedIn> read_submission(const Path& submission, const Words& wanted) {
    std::vector<HandedIn> files;
    try {
        FileSearch search(wanted);
        if (std::filesystem::is_directory(submission)) {
            search.add_folder(submission);
        } else if (archive_ending_size(submission) != 0) {
            if (!std::ifstream(submission)) {
                throw ToolFailure(submission, describe_errno(errno), "check its permissions");
            }
            search.add_archive(submission, "");
        } else {
            search.add_single_file(submission);
        }
        search.require_one_student(submission);
        while (files.size() < wanted.size()) {
            files.push_back(search.choose(files.size()));
        }
    } catch (const ToolFailure&) {
        throw;
    } catch (const Error& error) {
        files.assign(wanted.size(), error);
    }
    return files;
}

bool is_archive_name(const Path& path) {
    return archive_ending_size(path) != 0;
}

Words names_of_submissions(std::span<const Path> submissions) {
    Words names;
    std::map<std::string, int> uses;
    for (const Path& given : submissions) {
        Path path = std::filesystem::absolute(given).lexically_normal();
        path = path.has_filename() ? path : path.parent_path();
        const std::string base = path.filename();
        const std::size_t ending = kind_of(in_lower_case(base)) != InputKind::unknown ? path.extension().native().size()
                                                                                      : archive_ending_size(path);
        std::error_code reported_later;
        const bool has_ending = !std::filesystem::is_directory(path, reported_later) && ending != base.size();
        ++uses[names.emplace_back(printable_name(base.substr(0, base.size() - (has_ending ? ending : 0))))];
    }
    for (std::size_t index = 0; index < names.size(); ++index) {
        names[index] = uses[names[index]] > 1 ? printable_name(submissions[index].lexically_normal()) : names[index];
    }
    return names;
}

} // namespace abide
