#include "loader/identify.hpp"

#include "loader/elf/elf_file.hpp"
#include "loader/macho/macho_file.hpp"

#include <elf.h>

#include <array>

namespace abide {
namespace {

struct OtherFormat {
    std::string_view magic;
    const char* cause;
    const char* advice;
};

constexpr const char* cross_compile = "build it with aarch64-linux-gnu-gcc, or with clang --target=aarch64-linux-gnu";

constexpr std::array other_formats{
    OtherFormat{"MZ", "a Windows program, not AArch64 ELF", cross_compile},
    OtherFormat{"BC\xc0\xde", "LLVM bitcode, not AArch64 ELF", "compile it without -flto, or link it yourself"},
    OtherFormat{"#!", "a script, not an AArch64 executable", "give abide the program that the script starts"},
    OtherFormat{"!<arch>\n", "an archive, not an executable", "give it a name that ends in .a"},
    OtherFormat{"!<thin>\n", "a thin archive", "name its objects instead"},
};

std::string machine_name(std::uint16_t machine) {
    switch (machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_386:
        return "32-bit x86";
    case EM_ARM:
        return "32-bit Arm";
    case EM_RISCV:
        return "RISC-V";
    case EM_PPC:
    case EM_PPC64:
        return "PowerPC";
    case EM_MIPS:
        return "MIPS";
    case EM_S390:
        return "s390";
    default:
        return text("ELF machine {}", machine);
    }
}

} // namespace

std::optional<Target> target_of(const ByteReader& file) {
    const std::string_view magic = as_characters(file.bytes()).substr(0, SELFMAG);
    if (magic == "\xcf\xfa\xed\xfe" || magic == "\xce\xfa\xed\xfe" || magic == "\xca\xfe\xba\xbe" ||
        magic == "\xca\xfe\xba\xbf") {
        return Target::macos;
    }
    return magic == ELFMAG ? std::optional(Target::linux_os) : std::nullopt;
}

bool is_linked_image(const Path& path) {
    const MappedFile file(path);
    const ByteReader reader = macho::arm64_slice({file.bytes(), path});
    const std::optional<Target> target = target_of(reader);
    return target == Target::macos ? macho::MachFile(reader).header().type != macho::FileType::object
                                   : target && ElfFile(reader).header().e_type != ET_REL;
}

void require_aarch64_elf(const ByteReader& file) {
    const std::string_view start = as_characters(file.bytes());
    if (start.empty()) {
        throw Error(file.file(), "the file is empty", "build or copy it again");
    }
    if (target_of(file) == Target::macos) {
        throw Error(file.file(), "a Mach-O file for macOS, where an ELF file for Linux is needed", cross_compile);
    }
    for (const OtherFormat& format : other_formats) {
        if (start.starts_with(format.magic)) {
            throw Error(file.file(), format.cause, format.advice);
        }
    }
    if (!start.starts_with(std::string_view(ELFMAG).substr(0, start.size()))) {
        throw Error(file.file(), "not an executable: it has no ELF or Mach-O header",
                    "name an AArch64 executable, or sources that end in .s, .S, .asm, .c or .cpp");
    }
    // The fields up to the machine lie at the same offsets in both classes.
    const auto header = file.read<Elf32_Ehdr>(FileOffset{0}, "the ELF header");
    const bool big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
    const std::uint16_t machine = big_endian ? __builtin_bswap16(header.e_machine) : header.e_machine;
    if (machine != EM_AARCH64) {
        throw Error(file.file(), text("{} object, not AArch64", machine_name(machine)), cross_compile);
    }
    if (big_endian || header.e_ident[EI_CLASS] != ELFCLASS64) {
        throw Error(file.file(), text("{} AArch64, which abide cannot run", big_endian ? "big-endian" : "ILP32"),
                    "build it little-endian, with 64-bit pointers");
    }
}

} // namespace abide
