// Apple's own functions for copying a file and for setting its times, as far as Rust's and Python's libraries use them.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

namespace abide::darwin {
namespace {

constexpr int copies_status = 2;
constexpr int copies_data = 8;
constexpr int count_of_copied_bytes = 8;
constexpr std::uint32_t creation_time = 0x200;
constexpr std::uint32_t modification_time = 0x400;
constexpr std::uint32_t access_time = 0x1000;
constexpr std::array copy_constants{Constant{"COPYFILE_STAT", copies_status}, Constant{"COPYFILE_DATA", copies_data},
                                    Constant{"COPYFILE_STATE_COPIED", count_of_copied_bytes}};
constexpr std::array attribute_constants{Constant{"ATTR_BIT_MAP_COUNT", 5}, Constant{"ATTR_CMN_CRTIME", creation_time},
                                         Constant{"ATTR_CMN_MODTIME", modification_time},
                                         Constant{"ATTR_CMN_ACCTIME", access_time}, Constant{"FSOPT_NOFOLLOW", 1}};

/// A copyfile_state_t holds only the count of bytes.
int copy_open_file(AddressSpace& memory, Fd from, Fd to, Address state, int flags) {
    off_t copied = 0;
    for (ssize_t count = 0;
         (flags & copies_data) != 0 && (count = succeeded(sendfile(to, from, nullptr, gibibyte))) != 0;) {
        copied += count;
    }
    if (struct stat status{}; (flags & copies_status) != 0) {
        succeeded(fstat(from, &status));
        succeeded(fchmod(to, status.st_mode & ALLPERMS));
        succeeded(futimens(to, std::array{status.st_atim, status.st_mtim}.data()));
    }
    if (state) {
        memory.write(state, copied);
    }
    return 0;
}

/// The values follow each other in the order of their bits. The host cannot set the time of creation.
std::array<timespec, 2> times_in_list(Process& process, Address list, Address values) {
    const auto groups = process.memory().read<std::array<std::uint32_t, 5>>(list + 4);
    if ((groups[0] & ~(creation_time | modification_time | access_time)) != 0 ||
        std::count(groups.begin() + 1, groups.end(), 0) != 4) {
        process.note_unsupported("setattrlist for anything but times");
        fail_with(ENOTSUP);
    }
    const auto next = [&](std::uint32_t bit) {
        return (groups[0] & bit) != 0
                   ? process.memory().read<timespec>(std::exchange(values, values + sizeof(timespec)))
                   : timespec{0, UTIME_OMIT};
    };
    next(creation_time);
    const timespec modified = next(modification_time);
    return {next(access_time), modified};
}

} // namespace

Parts file_copy_parts() {
    return unconfined({
        {"copyfile.h",
         "typedef struct _copyfile_state *copyfile_state_t;\n",
         {copy_constants},
         {
             function("int fcopyfile(int, int, copyfile_state_t, uint32_t)", copy_open_file),
             function("copyfile_state_t copyfile_state_alloc(void)",
                      [](Process& process) { return process.heap.allocate_zeroed(sizeof(off_t)); }),
             function("int copyfile_state_free(copyfile_state_t)",
                      [](Process& process, Address state) { return process.heap.release(state) || !state ? 0 : -1; }),
             function("int copyfile_state_get(copyfile_state_t, uint32_t, void *)",
                      [](AddressSpace& memory, Address state, int what, Address place) {
                          if (what != count_of_copied_bytes) {
                              fail_with(EINVAL);
                          }
                          memory.write(place, memory.read<off_t>(state));
                          return 0;
                      }),
         }},
        // As on a volume that cannot clone files.
        {"sys/clonefile.h",
         "",
         {},
         {function("int fclonefileat(int, int, const char *, uint32_t)", []() -> int { fail_with(ENOTSUP); })}},
        {"sys/attr.h",
         "struct attrlist { uint16_t bitmapcount, reserved; uint32_t commonattr, volattr, dirattr, fileattr, forkattr; "
         "};\n",
         {attribute_constants},
         {
             function("int setattrlist(const char *, void *, void *, size_t, unsigned)",
                      [](Process& process, FileName name, Address list, Address values, Word, unsigned options) {
                          return utimensat(AT_FDCWD, name, times_in_list(process, list, values).data(),
                                           (options & 1) != 0 ? AT_SYMLINK_NOFOLLOW : 0);
                      }),
             function("int fsetattrlist(int, void *, void *, size_t, unsigned)",
                      [](Process& process, Fd file, Address list, Address values) {
                          return futimens(file, times_in_list(process, list, values).data());
                      }),
         }},
    });
}

} // namespace abide::darwin
