// Files by name, their status, and folders.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <dirent.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>
#include <utime.h>

namespace abide::darwin {
namespace {

struct Status {
    std::uint32_t device;
    std::uint16_t mode;
    std::uint16_t links;
    std::uint64_t inode;
    std::uint32_t user;
    std::uint32_t group;
    std::uint64_t special_device; ///< An int and its padding.
    timespec accessed;
    timespec modified;
    timespec changed;
    timespec born;
    std::int64_t size;
    std::int64_t blocks;
    std::int64_t block_size; ///< An int, and the flags.
    std::array<std::uint64_t, 3> unused;
};
static_assert(sizeof(Status) == 144);

constexpr std::array lookup_flags{ABIDE_CONSTANT(AT_EACCESS, 0x10), ABIDE_CONSTANT(AT_SYMLINK_NOFOLLOW, 0x20),
                                  ABIDE_CONSTANT(AT_SYMLINK_FOLLOW, 0x40), ABIDE_CONSTANT(AT_REMOVEDIR, 0x80)};

int write_status(Process& process, int folder, const char* name, int host_flags, Address place) {
    struct stat host{};
    succeeded(fstatat(folder, name, &host, host_flags));
    host = process.host.status(host);
    const auto device = [](dev_t number) { return major(number) << 24 | minor(number); };
    process.memory().write(place, Status{device(host.st_dev), static_cast<std::uint16_t>(host.st_mode),
                                         static_cast<std::uint16_t>(host.st_nlink), host.st_ino, host.st_uid,
                                         host.st_gid, device(host.st_rdev), host.st_atim, host.st_mtim, host.st_ctim,
                                         host.st_ctim, host.st_size, host.st_blocks, host.st_blksize});
    return 0;
}

/// Every file system passes for a local APFS volume.
int write_volume(AddressSpace& memory, int result, const struct statfs& host, Address place) {
    struct Volume {
        std::uint32_t block_size;
        std::uint32_t transfer_size;
        std::array<std::uint64_t, 5> counts;
        std::array<std::uint32_t, 4> identity;
        std::uint32_t flags;
        std::uint32_t subtype;
        std::array<char, 16> type;
        std::array<char, 2080> names;
    };
    constexpr std::uint32_t is_local = 0x1000;
    succeeded(result);
    const auto block_size = static_cast<std::uint32_t>(host.f_bsize);
    memory.write(place, Volume{block_size,
                               block_size,
                               {host.f_blocks, host.f_bfree, host.f_bavail, host.f_files, host.f_ffree},
                               {},
                               is_local,
                               0,
                               {"apfs"},
                               {"/"}});
    return 0;
}

/// Null stands for now.
std::array<timespec, 2> times_from_microseconds(const AddressSpace& memory, Address place) {
    if (!place) {
        return {{{0, UTIME_NOW}, {0, UTIME_NOW}}};
    }
    const auto [accessed, modified] = memory.read<std::array<TimeValue, 2>>(place);
    return {{{accessed.seconds, accessed.microseconds * 1000L}, {modified.seconds, modified.microseconds * 1000L}}};
}

std::array<timespec, 2> times_from_nanoseconds(const AddressSpace& memory, Address place) {
    constexpr std::array special{ABIDE_CONSTANT(UTIME_NOW, -1), ABIDE_CONSTANT(UTIME_OMIT, -2)};
    auto times = place ? memory.read<std::array<timespec, 2>>(place) : times_from_microseconds(memory, {});
    for (timespec& time : times) {
        time.tv_nsec = time.tv_nsec < 0 ? host_value(special, static_cast<int>(time.tv_nsec)) : time.tv_nsec;
    }
    return times;
}

/// Into the buffer, or with none into a new one.
Address deliver_path(Process& process, std::string path, Address buffer, std::size_t size) {
    if (const std::string here = current_folder(); process.options.is_repeatable && path.starts_with(here)) {
        path.replace(0, here.size(), "/work"); // The real folder has a random name.
    }
    if (!buffer) {
        return process.heap.copy_of(path);
    }
    if (path.size() >= size) {
        fail_with(ERANGE);
    }
    put_string(process.memory(), buffer, path);
    return buffer;
}

int make_temporary(Process& process, FileName pattern) {
    std::string name = pattern.name;
    int descriptor = -1;
    if (constexpr std::string_view end = "XXXXXX"; process.options.is_repeatable && name.ends_with(end)) {
        name.replace(name.size() - end.size(), end.size(), text("{:06x}", process.entropy.below(1U << 24)));
        descriptor = succeeded(open(name.c_str(), O_RDWR | O_CREAT | O_EXCL, 0600));
    } else {
        descriptor = succeeded(mkstemp(name.data()));
    }
    put_string(process.memory(), process.memory().address_of(pattern.name), name);
    return descriptor;
}

class Folders {
public:
    explicit Folders(Process& process) : process_(&process) {}

    Address adopt(DIR* opened) {
        Folder folder{{opened, closedir}};
        return folder.host ? folders_.emplace(process_->heap.allocate(sizeof(Entry)), std::move(folder)).first->first
                           : Address{};
    }
    DIR* at(Address handle) {
        if (!folders_.contains(handle)) {
            fail_with(EBADF);
        }
        return folders_.at(handle).host.get();
    }
    void rewind(Address handle) {
        rewinddir(at(handle));
        folders_.at(handle).waiting.clear();
    }
    /// The handle is also where the entry goes. A repeatable guest gets the entries in order of name.
    Address read(Address handle) {
        DIR* folder = at(handle);
        auto& waiting = folders_.at(handle).waiting;
        while (const dirent* host = waiting.empty() || process_->options.is_repeatable ? readdir(folder) : nullptr) {
            waiting[&host->d_name[0]] = {host->d_ino, host->d_type};
        }
        if (waiting.empty()) {
            return {};
        }
        const auto next = waiting.extract(waiting.begin());
        const auto [inode, type] = next.mapped();
        const auto size =
            static_cast<std::uint16_t>(Address{offsetof(Entry, name) + next.key().size() + 1}.rounded_up(8).value);
        Entry entry{process_->host.inode(inode), 0, size, static_cast<std::uint16_t>(next.key().size()), type, {}};
        next.key().copy(entry.name.data(), entry.name.size());
        process_->memory().write(handle, entry);
        return handle;
    }
    void read_into(Address handle, Address place, Address* result) {
        *result = read(handle) ? place : Address{};
        if (*result) {
            const auto entry = process_->memory().read<Entry>(handle);
            const std::size_t size = std::min(offsetof(Entry, name) + entry.name_size + 1, sizeof entry);
            process_->memory().write_bytes(place, std::as_bytes(std::span(&entry, 1)).first(size));
        }
    }
    int close(Address handle) {
        at(handle);
        folders_.erase(handle);
        process_->heap.release(handle);
        return 0;
    }

private:
    struct Folder {
        std::unique_ptr<DIR, int (*)(DIR*)> host;
        std::map<std::string, std::pair<ino_t, std::uint8_t>> waiting; ///< Read from the host, with their types.
    };
    struct Entry {
        std::uint64_t inode;
        std::uint64_t position;
        std::uint16_t size;
        std::uint16_t name_size;
        std::uint8_t type;
        std::array<char, darwin_path_size> name;
    };

    Process* process_;
    std::map<Address, Folder> folders_;
};

template <char* (*Part)(char*)>
Address part_of_path(Process& process, Address path) {
    std::string copy = path ? process.memory().c_string(path) : "";
    return process.constant(Part(copy.data()));
}

constexpr std::array mode_bits{
    ABIDE_CONSTANT(S_IFMT, 0170000),  ABIDE_CONSTANT(S_IFIFO, 0010000),  ABIDE_CONSTANT(S_IFCHR, 0020000),
    ABIDE_CONSTANT(S_IFDIR, 0040000), ABIDE_CONSTANT(S_IFBLK, 0060000),  ABIDE_CONSTANT(S_IFREG, 0100000),
    ABIDE_CONSTANT(S_IFLNK, 0120000), ABIDE_CONSTANT(S_IFSOCK, 0140000), ABIDE_CONSTANT(S_ISUID, 04000),
    ABIDE_CONSTANT(S_ISGID, 02000),   ABIDE_CONSTANT(S_ISVTX, 01000),    ABIDE_CONSTANT(S_IRWXU, 0700),
    ABIDE_CONSTANT(S_IRUSR, 0400),    ABIDE_CONSTANT(S_IWUSR, 0200),     ABIDE_CONSTANT(S_IXUSR, 0100),
    ABIDE_CONSTANT(S_IRWXG, 070),     ABIDE_CONSTANT(S_IRGRP, 040),      ABIDE_CONSTANT(S_IWGRP, 020),
    ABIDE_CONSTANT(S_IXGRP, 010),     ABIDE_CONSTANT(S_IRWXO, 07),       ABIDE_CONSTANT(S_IROTH, 04),
    ABIDE_CONSTANT(S_IWOTH, 02),      ABIDE_CONSTANT(S_IXOTH, 01),
};
constexpr std::array access_tests{ABIDE_CONSTANT(F_OK, 0), ABIDE_CONSTANT(X_OK, 1), ABIDE_CONSTANT(W_OK, 2),
                                  ABIDE_CONSTANT(R_OK, 4)};
constexpr std::array path_limits{ABIDE_CONSTANT(_PC_LINK_MAX, 1), ABIDE_CONSTANT(_PC_NAME_MAX, 4),
                                 ABIDE_CONSTANT(_PC_PIPE_BUF, 6)};
constexpr std::array entry_types{ABIDE_CONSTANT(DT_FIFO, 1),  ABIDE_CONSTANT(DT_CHR, 2),     ABIDE_CONSTANT(DT_BLK, 6),
                                 ABIDE_CONSTANT(DT_SOCK, 12), ABIDE_CONSTANT(DT_UNKNOWN, 0), ABIDE_CONSTANT(DT_DIR, 4),
                                 ABIDE_CONSTANT(DT_REG, 8),   ABIDE_CONSTANT(DT_LNK, 10)};

} // namespace

Parts path_parts() {
    using Mode = std::uint16_t;
    return {
        {"sys/stat.h",
         R"(struct stat {
    dev_t st_dev;
    mode_t st_mode;
    nlink_t st_nlink;
    ino_t st_ino;
    uid_t st_uid;
    gid_t st_gid;
    dev_t st_rdev;
    struct timespec st_atimespec, st_mtimespec, st_ctimespec, st_birthtimespec;
    off_t st_size;
    blkcnt_t st_blocks;
    blksize_t st_blksize;
    uint32_t st_flags, st_gen;
    int32_t st_lspare;
    int64_t st_qspare[2];
};
#define st_atime st_atimespec.tv_sec
#define st_mtime st_mtimespec.tv_sec
#define st_ctime st_ctimespec.tv_sec
#define S_ISREG(mode) (((mode) & S_IFMT) == S_IFREG)
#define S_ISDIR(mode) (((mode) & S_IFMT) == S_IFDIR)
#define S_ISLNK(mode) (((mode) & S_IFMT) == S_IFLNK)
#define S_ISCHR(mode) (((mode) & S_IFMT) == S_IFCHR)
#define S_ISBLK(mode) (((mode) & S_IFMT) == S_IFBLK)
#define S_ISFIFO(mode) (((mode) & S_IFMT) == S_IFIFO)
#define S_ISSOCK(mode) (((mode) & S_IFMT) == S_IFSOCK)
#define UTIME_NOW (-1)
#define UTIME_OMIT (-2)
)",
         {mode_bits},
         {
             function("int stat(const char *, struct stat *)",
                      [](Process& process, FileName name, Address place) {
                          return write_status(process, AT_FDCWD, name, 0, place);
                      }),
             function("int lstat(const char *, struct stat *)",
                      [](Process& process, FileName name, Address place) {
                          return write_status(process, AT_FDCWD, name, AT_SYMLINK_NOFOLLOW, place);
                      }),
             function("int fstat(int, struct stat *)",
                      [](Process& process, Fd file, Address place) {
                          return write_status(process, std::max(file.number, -1), "", AT_EMPTY_PATH, place);
                      }),
             function("int fstatat(int, const char *, struct stat *, int)",
                      [](Process& process, Fd folder, FileName name, Address place, int flags) {
                          return write_status(process, folder, name, flags_to_host(lookup_flags, flags), place);
                      }),
             function("int chmod(const char *, mode_t)", [](FileName name, Mode mode) { return chmod(name, mode); }),
             function("int fchmod(int, mode_t)", [](Fd file, Mode mode) { return fchmod(file, mode); }).unconfined(),
             function("int mkdir(const char *, mode_t)", [](FileName name, Mode mode) { return mkdir(name, mode); }),
             function("int mkdirat(int, const char *, mode_t)",
                      [](Fd folder, FileName name, Mode mode) { return mkdirat(folder, name, mode); }),
             function("int fchmodat(int, const char *, mode_t, int)",
                      [](Fd folder, FileName name, Mode mode, int flags) {
                          return fchmodat(folder, name, mode, flags_to_host(lookup_flags, flags));
                      })
                 .unconfined(),
             function("int mkfifo(const char *, mode_t)", [](FileName name, Mode mode) { return mkfifo(name, mode); })
                 .unconfined(),
             function("mode_t umask(mode_t)", [](Mode mode) { return umask(mode); }),
             function("int futimens(int, const struct timespec *)",
                      [](AddressSpace& memory, Fd file, Address times) {
                          return futimens(file, times_from_nanoseconds(memory, times).data());
                      })
                 .unconfined(),
             function("int utimensat(int, const char *, const struct timespec *, int)",
                      [](AddressSpace& memory, Fd folder, FileName name, Address times, int flags) {
                          return utimensat(folder, name, times_from_nanoseconds(memory, times).data(),
                                           flags_to_host(lookup_flags, flags));
                      }),
         }},
        {"fcntl.h", "", {mode_bits, lookup_flags}},
        {"sys/time.h",
         "",
         {},
         {
             function("int utimes(const char *, const struct timeval *)",
                      [](AddressSpace& memory, FileName name, Address times) {
                          return utimensat(AT_FDCWD, name, times_from_microseconds(memory, times).data(), 0);
                      }),
             function("int futimes(int, const struct timeval *)",
                      [](AddressSpace& memory, Fd file, Address times) {
                          return futimens(file, times_from_microseconds(memory, times).data());
                      })
                 .unconfined(),
         }},
        {"utime.h",
         "struct utimbuf { time_t actime, modtime; };\n",
         {},
         {
             function("int utime(const char *, const struct utimbuf *)",
                      [](AddressSpace& memory, FileName name, Address place) {
                          const utimbuf times = place ? memory.read<utimbuf>(place) : utimbuf{};
                          return utime(name, place ? &times : nullptr);
                      }),
         }},
        {"sys/mount.h",
         R"(struct statfs {
    uint32_t f_bsize, f_iosize;
    uint64_t f_blocks, f_bfree, f_bavail, f_files, f_ffree;
    uint32_t f_fsid[2], f_owner, f_type, f_flags, f_fssubtype;
    char f_fstypename[16], f_mntonname[1024], f_mntfromname[1024];
    uint32_t f_reserved[8];
};
)",
         {},
         {
             function("int statfs(const char *, struct statfs *)",
                      [](AddressSpace& memory, FileName name, Address place) {
                          struct statfs host{};
                          return write_volume(memory, statfs(name, &host), host, place);
                      }),
             function("int fstatfs(int, struct statfs *)",
                      [](AddressSpace& memory, Fd file, Address place) {
                          struct statfs host{};
                          return write_volume(memory, fstatfs(file, &host), host, place);
                      }),
         }},
        {"unistd.h",
         "",
         {access_tests, path_limits},
         {
             function("int access(const char *, int)", [](FileName name, int mode) { return access(name, mode); }),
             function("int faccessat(int, const char *, int, int)",
                      [](Fd folder, FileName name, int mode, int flags) {
                          return faccessat(folder, name, mode, flags_to_host(lookup_flags, flags));
                      }),
             function("int unlink(const char *)", [](FileName name) { return unlink(name); }),
             function("int unlinkat(int, const char *, int)",
                      [](Fd folder, FileName name, int flags) {
                          return unlinkat(folder, name, flags_to_host(lookup_flags, flags));
                      }),
             function("int rmdir(const char *)", [](FileName name) { return rmdir(name); }),
             function("int link(const char *, const char *)",
                      [](FileName from, FileName to) { return link(from, to); }),
             function("int symlink(const char *, const char *)",
                      [](FileName from, FileName to) { return symlink(from, to); }),
             function("ssize_t readlink(const char *, char *, size_t)",
                      [](AddressSpace& memory, FileName name, Address buffer, std::size_t size) {
                          return readlink(name, output(memory, buffer, size), size);
                      }),
             function("int truncate(const char *, off_t)",
                      [](FileName name, off_t size) { return truncate(name, size); }),
             function("int chown(const char *, uid_t, gid_t)",
                      [](FileName name, uid_t user, gid_t group) { return chown(name, user, group); }),
             function("int fchown(int, uid_t, gid_t)",
                      [](Fd file, uid_t user, gid_t group) { return fchown(file, user, group); })
                 .unconfined(),
             function("int lchown(const char *, uid_t, gid_t)",
                      [](FileName name, uid_t user, gid_t group) { return lchown(name, user, group); })
                 .unconfined(),
             function("int fchownat(int, const char *, uid_t, gid_t, int)",
                      [](Fd folder, FileName name, uid_t user, gid_t group, int flags) {
                          return fchownat(folder, name, user, group, flags_to_host(lookup_flags, flags));
                      })
                 .unconfined(),
             function("int linkat(int, const char *, int, const char *, int)",
                      [](Fd old_folder, FileName from, Fd folder, FileName to, int flags) {
                          return linkat(old_folder, from, folder, to, flags_to_host(lookup_flags, flags));
                      })
                 .unconfined(),
             function("int symlinkat(const char *, int, const char *)",
                      [](FileName from, Fd folder, FileName to) { return symlinkat(from, folder, to); })
                 .unconfined(),
             function("ssize_t readlinkat(int, const char *, char *, size_t)",
                      [](AddressSpace& memory, Fd folder, FileName name, Address buffer, std::size_t size) {
                          return readlinkat(folder, name, output(memory, buffer, size), size);
                      })
                 .unconfined(),
             function("long pathconf(const char *, int)",
                      [](FileName name, int limit) { return pathconf(name, host_value(path_limits, limit)); })
                 .unconfined(),
             function("long fpathconf(int, int)",
                      [](Fd file, int limit) { return fpathconf(file, host_value(path_limits, limit)); })
                 .unconfined(),
             function("int chroot(const char *)", [](FileName name) { return chroot(name); }).unconfined(),
             function("int chdir(const char *)", [](FileName name) { return chdir(name); }),
             function("int fchdir(int)", [](Fd folder) { return fchdir(folder); }),
             function("char *getcwd(char *, size_t)",
                      [](Process& process, Address buffer, std::size_t size) {
                          return deliver_path(process, std::filesystem::current_path(), buffer, size);
                      }),
         }},
        {"stdio.h",
         "",
         {},
         {
             function("int remove(const char *)", [](FileName name) { return std::remove(name); }),
             function("int rename(const char *, const char *)",
                      [](FileName from, FileName to) { return std::rename(from, to); }),
             function("int renameat(int, const char *, int, const char *)",
                      [](Fd old_folder, FileName from, Fd folder, FileName to) {
                          return renameat(old_folder, from, folder, to);
                      }),
         }},
        {"stdlib.h",
         "",
         {},
         {
             function("char *realpath(const char *, char *)",
                      [](Process& process, FileName name, Address buffer) {
                          return deliver_path(process, std::filesystem::canonical(name.name), buffer, darwin_path_size);
                      }),
             function("char *mkdtemp(char *)",
                      [](AddressSpace& memory, FileName pattern) {
                          return mkdtemp(output(memory, memory.address_of(pattern.name), std::strlen(pattern)));
                      })
                 .unconfined(),
             function("int mkstemp(char *)", make_temporary),
         }},
        {"libgen.h",
         "",
         {},
         {
             function("char *dirname(char *)", part_of_path<dirname>),
             function("char *basename(char *)", part_of_path<basename>),
         }},
        {"dirent.h",
         R"(typedef struct __dirdesc DIR;
struct dirent { ino_t d_ino; uint64_t d_seekoff; uint16_t d_reclen, d_namlen; uint8_t d_type; char d_name[1024]; };
)",
         {entry_types},
         {
             function("DIR *opendir(const char *)",
                      [](Folders& folders, FileName name) { return folders.adopt(opendir(name)); }),
             function("struct dirent *readdir(DIR *)",
                      [](Folders& folders, Address handle) { return folders.read(handle); }),
             function("DIR *fdopendir(int)",
                      [](Folders& folders, Fd folder) { return folders.adopt(fdopendir(folder)); }),
             function("int readdir_r(DIR *, struct dirent *, struct dirent **)",
                      [](Folders& folders, Address handle, Address place, Address* result) {
                          folders.read_into(handle, place, result);
                      })
                 .returning_errno(),
             function("void rewinddir(DIR *)", [](Folders& folders, Address handle) { folders.rewind(handle); }),
             function("int dirfd(DIR *)", [](Folders& folders, Address handle) { return dirfd(folders.at(handle)); }),
             function("int closedir(DIR *)", [](Folders& folders, Address handle) { return folders.close(handle); }),
         }}};
}

} // namespace abide::darwin
