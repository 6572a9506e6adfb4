// A stub library is a shared library with no code. It has only what a linker reads: the name, the symbols and their
// versions. A program that is linked against it runs with the real library.
#pragma once

#include "loader/elf/elf_file.hpp"
#include "support/file.hpp"

#include <set>

namespace abide {

/// Makes stubs of one shared library.
class StubLibrary {
public:
    explicit StubLibrary(const Path& library);

    /// The file of a stub that has those of the names that the library has, and their aliases.
    [[nodiscard]] std::string with_only(const std::set<std::string_view>& names) const;

private:
    MappedFile file_;
    ElfFile elf_;
    std::vector<ElfSymbol> symbols_;
};

} // namespace abide
