#include "harness/grade/forbidden_calls.hpp"

#include "emulator/darwin/libsystem.hpp"
#include "loader/identify.hpp"
#include "loader/image.hpp"
#include "support/subprocess.hpp"

#include <fnmatch.h>

namespace abide {
namespace {

void add_library_names(const Paper& paper, std::set<std::string>& names) {
    if (paper.target == Target::macos) {
        for (const darwin::Export* function : darwin::libsystem().functions) {
            names.emplace(function->name());
        }
        return;
    }
    for (const char* library : {"libc.so.6", "libm.so.6", "libgcc_s.so.1"}) {
        const Path path =
            trimmed(run_command(paper.toolchain.driver + Words{text("-print-file-name={}", library)}).output);
        if (path.is_absolute() && is_linked_image(path)) {
            const auto image = load_image(path);
            for (const Symbol& symbol : image->symbols().all()) {
                names.emplace(symbol.in_code ? symbol.name : "libc");
            }
        }
    }
}

/// Every word of the lab's sources, since a routine of the assignment may be named in any of them.
void add_own_names(const Exam& exam, std::set<std::string>& names) {
    const Lab& lab = exam.lab;
    std::vector<Path> files = lab.provided;
    files.insert(files.end(), lab.headers.begin(), lab.headers.end());
    files.push_back(lab.reference.value_or(""));
    for (const std::string& name : lab.files) {
        files.push_back(lab.solution.value_or("") /
                        (lab.solution && std::filesystem::is_directory(*lab.solution) ? name : ""));
    }
    std::string all;
    for (const LabTest& test : lab.tests) {
        all += text("{} {} ", test.prototype, join(test.requirements.must_call, " "));
        files.insert(files.end(), test.with.begin(), test.with.end());
    }
    for (const Path& file : files) {
        const Path plain = file.has_filename() ? file : file.parent_path();
        if (std::error_code absent; std::filesystem::is_regular_file(plain, absent)) {
            all.append(MappedFile(plain).characters()) += ' ';
        }
    }
    const auto is_letter = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    for (auto start = all.begin(); (start = std::find_if(start, all.end(), is_letter)) != all.end();) {
        const auto end = std::find_if_not(start, all.end(), is_letter);
        names.emplace(std::exchange(start, end), end);
    }
}

/// Whether one letter is added, dropped or replaced, or two neighbours are swapped.
bool is_one_slip_away(std::string_view typed, std::string_view name) {
    const auto common = static_cast<std::size_t>(std::ranges::mismatch(typed, name).in1 - typed.begin());
    typed.remove_prefix(common);
    name.remove_prefix(common);
    const auto rest = [](std::string_view word, std::size_t count) {
        return word.substr(std::min(count, word.size()));
    };
    const bool is_swap = typed.size() > 1 && name.size() > 1 && typed[0] == name[1] && typed[1] == name[0];
    return rest(typed, 1) == name || typed == rest(name, 1) || rest(typed, 1) == rest(name, 1) ||
           (is_swap && rest(typed, 2) == rest(name, 2));
}

} // namespace

std::string check_forbidden_calls(const Exam& exam) {
    std::map<std::string, std::string> places;
    for (const LabTest& test : exam.lab.tests) {
        for (const std::string& pattern : test.requirements.must_not_call) {
            places.emplace(pattern, test.place);
        }
    }
    places.erase("libc");
    if (places.empty()) {
        return {};
    }
    std::set<std::string> names{"libc"};
    add_own_names(exam, names);
    for (const Paper& paper : exam.papers) {
        add_library_names(paper, names);
    }
    std::string warnings;
    for (const auto& [pattern, place] : places) {
        const std::string& wanted = pattern;
        if (std::ranges::any_of(
                names, [&](const std::string& name) { return fnmatch(wanted.c_str(), name.c_str(), 0) == 0; })) {
            continue;
        }
        const std::string cause =
            text("must_not_call names {}, which no library and none of the lab's files has", pattern);
        const std::string stem = replaced(replaced(pattern, "*", ""), "()", "");
        Words near;
        std::ranges::copy_if(names, std::back_inserter(near), [&](const std::string& name) {
            return name.size() > 2 && (strcasecmp(stem.c_str(), name.c_str()) == 0 || is_one_slip_away(stem, name));
        });
        if (!near.empty()) {
            throw Error(place, cause,
                        text("did you mean {}? For a routine that students write, declare it in a file of `headers`",
                             join(near, " or ")));
        }
        warnings += text("abide: warning: {}: {}\n", place, cause);
    }
    return warnings;
}

} // namespace abide
