#pragma once

#include "helpers/workspace.hpp"

namespace abide::test {

inline std::string example_submission(const std::string& name) {
    return read_file(in_repository(text("examples/labs/linux/submissions/{}/pow.s", name)));
}

inline std::string write_in_folder(const Path& path, std::string_view contents) {
    std::filesystem::create_directories(path.parent_path());
    return write_file(path, contents);
}

/// Grades with lab.toml, and returns each submission's results by its name.
inline std::map<std::string, nlohmann::json> marks_of(const std::string& words, int status = 0) {
    const Run run = shell("$ABIDE grade lab.toml --json marks.json " + words);
    INFO(run.errors, run.output);
    REQUIRE_EQ(run.status, status);
    std::map<std::string, nlohmann::json> all;
    const auto book = nlohmann::json::parse(read_file("marks.json"));
    for (const auto& each : book["submissions"]) {
        all[each["name"]] = each;
    }
    return all;
}

/// Grades one source, handed in as the lab's only file.
inline nlohmann::json marks_of_source(const std::string& source) {
    return marks_of(write_file("one.s", source))["one"];
}

/// "passed finding ..."
inline std::string statuses_of(const nlohmann::json& marks) {
    Words all;
    for (const auto& test : marks["tests"]) {
        all.push_back(test["status"]);
    }
    return join(all, " ");
}

inline void check_mentions(const nlohmann::json& marks, const std::string& words) {
    CHECK_MESSAGE(marks.dump().find(words) != std::string::npos, words, " is not in ", marks.dump());
}

inline void copy_example_lab(const std::string& target = "linux") {
    std::filesystem::copy(in_repository("examples/labs/" + target), ".", std::filesystem::copy_options::recursive);
}

/// The start of a command line for shell(), under which that system call fails with that errno.
inline std::string with_failing_call(const std::string& call, const std::string& error) {
    write_file("deny.c", R"(#include <errno.h>
        #include <linux/filter.h>
        #include <linux/seccomp.h>
        #include <sys/prctl.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int main(int c, char** v) {
            struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, CALL, 0, 1),
                BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ERROR), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, code});
            return execv(v[1], v + 1);
        })");
    tool({"gcc", "deny.c", "-DCALL=SYS_" + call, "-DERROR=" + error, "-o", "deny"});
    return "./deny ";
}

} // namespace abide::test
