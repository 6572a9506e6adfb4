// Links a small program against the C library in a fifth of the usual time, for grading a class.
//
// GNU ld spends nearly all of such a link on the thousands of symbols in libc, libm and libgcc. So GCC is asked once
// for its command for ld. Each program is then linked by that command, against a stub of libc that has only the symbols
// which the program names. If the program needs another library, the link fails, and GCC is asked to do it after all.
#pragma once

#include "harness/toolchain.hpp"
#include "loader/elf/stub_library.hpp"
#include "loader/object_summary.hpp"

namespace abide {

class DirectLink {
public:
    /// For a toolchain whose `linker` is known. Null unless it has a shared glibc.
    static std::shared_ptr<const DirectLink> find(const Toolchain& toolchain, const Words& compile_flags);
    DirectLink(Words command, const Path& libc);

    /// Writes the stub, and returns the command that does what GCC would with these arguments. They are files, `-o`
    /// and `-Wl,` options. `objects` are those in the files, and `imports` any further symbols that they need.
    [[nodiscard]] Words command(const Words& arguments, std::span<const ObjectSummary> objects, const Words& imports,
                                const Path& stub) const;

private:
    Words command_;
    StubLibrary libc_;
    std::vector<ObjectSummary> start_files_;
};

} // namespace abide
