// What a guest can learn of the machine and the user that run it.
//
// A mark must not depend on who grades, where or when. So a repeatable guest sees one made-up machine, the same in
// every run, and any other guest sees the host.
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>

#include <cstdint>
#include <ctime>
#include <map>

namespace abide {

class HostView {
public:
    /// Where a repeatable guest's clock starts, and the time of each of its files: the start of the year 2000.
    static constexpr std::time_t first_second = 946'684'800;

    explicit HostView(bool is_repeatable) : is_repeatable_(is_repeatable) {}

    [[nodiscard]] int process_id() const;
    [[nodiscard]] int parent_id() const;
    [[nodiscard]] int group_of_process() const;
    /// Each takes the host's id, real or effective.
    [[nodiscard]] uid_t user(uid_t host) const;
    [[nodiscard]] gid_t group(gid_t host) const { return user(host); }
    [[nodiscard]] long processors() const;
    [[nodiscard]] std::uint64_t memory_size() const;
    /// These two throw an errno for a bad argument.
    [[nodiscard]] rlimit limit(int resource) const;
    [[nodiscard]] rusage usage(int who) const;

    /// A repeatable guest's files are numbered in the order in which it first looks at them.
    ino_t inode(ino_t host);
    struct stat status(struct stat host);

private:
    bool is_repeatable_;
    std::map<ino_t, ino_t> inodes_;
};

} // namespace abide
