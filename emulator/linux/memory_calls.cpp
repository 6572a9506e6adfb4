// System calls that change the address space.
#include "emulator/linux/confinement.hpp"
#include "emulator/linux/system_call.hpp"
#include "emulator/os/files.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

namespace abide::linux_os {
namespace {

std::int64_t as_result(Address address) {
    return static_cast<std::int64_t>(address.value);
}

std::uint64_t whole_pages(const SystemCall& call, std::uint64_t size) {
    if (size > address_space_end.value) {
        fail_with(ENOMEM);
    }
    return call.memory().whole_pages({}, size).size();
}

/// The range that the first two arguments name.
AddressRange named_pages(const SystemCall& call) {
    if (!call.address(0).aligned_to(call.memory().guest_page_size)) {
        fail_with(EINVAL);
    }
    return {call.address(0), call.address(0) + whole_pages(call, call.number(1))};
}

constexpr int prot_bti = 0x10;

/// Those that the third argument names.
Permissions named_permissions(const SystemCall& call) {
    Permissions permissions = Permissions::from_protection(call.integer(2));
    permissions.guarded =
        permissions.execute && (call.integer(2) & prot_bti) != 0 && call.process.cpu().model().executes(Extension::bti);
    return permissions;
}

/// The dynamic linker loads libraries with mmap, so a mapping of an image's code is how abide learns of one.
void notice_library(Process& process, Address start, const MappingSource& source) {
    Machine& machine = process.machine;
    const std::uint64_t page = machine.memory.guest_page_size;
    struct stat file{};
    fstat(source.descriptor, &file);
    auto& image = process.libraries[{file.st_dev, file.st_ino, file.st_ctim.tv_sec, file.st_ctim.tv_nsec}];
    try {
        image = image ? image : load_elf_image(std::make_unique<MappedFile>(source.descriptor, source.name));
    } catch (const Error&) {
        return; // Code from any other kind of file runs without names.
    }
    for (const Segment& segment : image->plan().segments) {
        if (segment.permissions.execute && static_cast<std::uint64_t>(segment.offset) / page == source.offset / page) {
            const std::uint64_t slide = start - segment.range.start.rounded_down(page);
            if (const Module* known = machine.modules.at(start); known == nullptr || known->slide != slide) {
                machine.add_module({image, slide});
            }
            return;
        }
    }
}

Address place_mapping(const SystemCall& call, std::uint64_t size) {
    const int flags = call.integer(3);
    if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) != 0) {
        const AddressRange wanted = named_pages(call);
        if ((flags & MAP_FIXED_NOREPLACE) != 0 && !call.memory().is_free(wanted)) {
            fail_with(wanted.end > address_space_end ? ENOMEM : EEXIST);
        }
        return wanted.start;
    }
    const Address hint = call.address(0).rounded_down(call.memory().guest_page_size);
    return call.memory().is_free({hint, hint + size}) ? hint
                                                      : call.memory().find_free(size, call.process.layout.mappings_top);
}

std::int64_t map_memory(SystemCall& call) {
    const int flags = call.integer(3);
    const int type = flags & MAP_TYPE;
    const std::uint64_t size = whole_pages(call, call.number(1));
    if (size == 0 || call.number(5) % call.memory().guest_page_size != 0 ||
        (type != MAP_PRIVATE && type != MAP_SHARED && type != MAP_SHARED_VALIDATE)) {
        return -EINVAL;
    }
    MappingSource source{.shared = type != MAP_PRIVATE, .reserves_swap = (flags & MAP_NORESERVE) == 0};
    source.name = (flags & MAP_STACK) != 0 ? thread_stack_name : "";
    if (source.shared) {
        call.process.start_time_slices(); // So that its turn at the memory ends.
    }
    if ((flags & MAP_ANONYMOUS) == 0) {
        source.descriptor = call.descriptor(4);
        if (source.descriptor < 0) {
            return -EBADF;
        }
        source.offset = call.number(5);
        source.name = path_of_descriptor(source.descriptor);
    }
    const Permissions permissions = named_permissions(call);
    const Address start = place_mapping(call, size);
    call.memory().map({start, start + size}, permissions, source);
    if (permissions.execute && source.descriptor >= 0) {
        notice_library(call.process, start, source);
    }
    return as_result(start);
}

std::int64_t unmap_memory(SystemCall& call) {
    const AddressRange range = named_pages(call);
    if (range.size() == 0) {
        return -EINVAL;
    }
    call.memory().unmap(range);
    call.process.machine.modules.unload(range);
    return 0;
}

std::int64_t protect_memory(SystemCall& call) {
    constexpr int prot_sem = 0x8;
    const int guarding = call.process.cpu().model().executes(Extension::bti) ? prot_bti : 0;
    if ((call.integer(2) & ~(PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN | prot_sem | guarding)) != 0) {
        return -EINVAL;
    }
    AddressRange range = named_pages(call);
    if (const Mapping* mapping = call.memory().find(range.start);
        mapping != nullptr && (call.integer(2) & PROT_GROWSDOWN) != 0) {
        range.start = mapping->range.start;
    }
    if (range.size() != 0) {
        call.memory().protect(range, named_permissions(call));
    }
    return 0;
}

std::int64_t remap_memory(SystemCall& call) {
    const AddressRange from = named_pages(call);
    const std::uint64_t size = whole_pages(call, call.number(2));
    const int flags = call.integer(3);
    const bool keeps_source = (flags & MREMAP_DONTUNMAP) != 0;
    if (size == 0 || (flags & ~(MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ||
        (flags != 0 && (flags & MREMAP_MAYMOVE) == 0) || (keeps_source && size != from.size())) {
        return -EINVAL;
    }
    Address start = from.start;
    if ((flags & MREMAP_FIXED) != 0) {
        start = call.address(4);
        if (!start.aligned_to(call.memory().guest_page_size) || from.overlaps({start, start + size})) {
            return -EINVAL;
        }
    } else if (keeps_source || (size > from.size() && !call.memory().is_free({from.end, from.start + size}))) {
        if (flags == 0) {
            return -ENOMEM;
        }
        start = call.memory().find_free(size, call.process.layout.mappings_top);
    }
    if (start == from.start && size <= from.size()) { // What shrinks may span several mappings.
        if (call.memory().find(start) == nullptr) {
            return -EFAULT;
        }
        call.memory().unmap({start + size, from.end});
        return as_result(start);
    }
    call.memory().remap(from, {start, start + size}, keeps_source);
    return as_result(start);
}

/// Returns the end of the heap, moved or not: brk never returns an error.
std::int64_t move_heap_end(SystemCall& call) {
    Process& process = call.process;
    const Address wanted = call.address(0);
    if (wanted >= process.heap_start && wanted < address_space_end) {
        const AddressRange growth{process.heap_end.rounded_up(call.memory().guest_page_size),
                                  wanted.rounded_up(call.memory().guest_page_size)};
        try {
            if (growth.end <= growth.start) {
                call.memory().unmap({growth.end, growth.start});
            } else if (call.memory().is_free(growth)) {
                call.memory().map(growth, read_write, {.name = "[heap]"});
            } else {
                fail_with(ENOMEM);
            }
            process.heap_end = wanted;
        } catch (const std::system_error&) {
            return as_result(process.heap_end);
        }
    }
    return as_result(process.heap_end);
}

/// Advice that abide does not follow is refused, as by a kernel that lacks it, unless it is only a hint.
std::int64_t advise_memory(SystemCall& call) {
    constexpr int populate_read = 22;
    constexpr int populate_write = 23;
    constexpr int dontneed_locked = 24;
    constexpr std::array hints{MADV_NORMAL,    MADV_RANDOM,      MADV_SEQUENTIAL, MADV_WILLNEED,   MADV_FREE,
                               MADV_MERGEABLE, MADV_UNMERGEABLE, MADV_HUGEPAGE,   MADV_NOHUGEPAGE, MADV_DONTDUMP,
                               MADV_DODUMP,    MADV_COLD,        MADV_PAGEOUT};
    constexpr std::array for_host{MADV_DONTNEED, MADV_REMOVE,    MADV_WIPEONFORK, MADV_KEEPONFORK,
                                  populate_read, populate_write, dontneed_locked};
    const AddressRange range = named_pages(call);
    const int advice = call.integer(2);
    const bool is_hint = std::ranges::count(hints, advice) != 0;
    const bool concerns_fork = advice == MADV_DONTFORK || advice == MADV_DOFORK;
    if (!is_hint && !concerns_fork && std::ranges::count(for_host, advice) == 0) {
        return -EINVAL;
    }
    if (range.size() == 0) {
        return 0;
    }
    if (concerns_fork) {
        call.memory().set_inherited(range, advice == MADV_DOFORK);
    } else {
        call.memory().advise(range, is_hint ? MADV_NORMAL : advice);
    }
    return 0;
}

template <long HostNumber>
std::int64_t on_mapped_pages(SystemCall& call) {
    if (whole_pages(call, call.number(1)) == 0) {
        return 0;
    }
    const AddressRange range = call.memory().whole_pages(call.address(0), call.number(1));
    if (HostNumber == SYS_msync && range.start != call.address(0)) {
        return -EINVAL;
    }
    if (!call.memory().is_mapped(range)) {
        return -ENOMEM;
    }
    return result_of(syscall(HostNumber, call.memory().window() + range.start.value, range.size(), call.number(2)));
}

std::int64_t tell_residency(SystemCall& call) {
    const AddressRange range = named_pages(call);
    if (range.size() != 0 && !call.memory().is_mapped(range)) {
        return -ENOMEM;
    }
    const std::uint64_t page = call.memory().guest_page_size;
    const auto answers = call.memory().writable_bytes(call.address(2), range.size() / page);
    std::vector<unsigned char> on_host(range.size() / page_size);
    const std::int64_t result =
        result_of(mincore(call.memory().window() + range.start.value, range.size(), on_host.data()));
    for (std::size_t index = 0; index < answers.size(); ++index) {
        answers[index] = std::byte{on_host[index * (page / page_size)]};
    }
    return result;
}

} // namespace

SystemCallRows memory_calls() {
    using namespace arg;
    static constexpr auto rows = std::to_array<SystemCallRow>({
        {214, "brk", {pointer}, move_heap_end, allowed::always},
        {222,
         "mmap",
         {pointer, number, protection, map_flags, maybe(descriptor), number},
         map_memory,
         allowed::for_private_memory},
        {215, "munmap", {pointer, number}, unmap_memory, allowed::always},
        {226, "mprotect", {pointer, number, protection}, protect_memory, allowed::always},
        {216, "mremap", {pointer, number, number, integer, maybe(pointer)}, remap_memory, allowed::always},
        {233, "madvise", {pointer, number, integer}, advise_memory, allowed::always},
        {227, "msync", {pointer, number, integer}, on_mapped_pages<SYS_msync>},
        {228, "mlock", {pointer, number}, on_mapped_pages<SYS_mlock>},
        {284, "mlock2", {pointer, number, integer}, on_mapped_pages<SYS_mlock2>},
        {229, "munlock", {pointer, number}, on_mapped_pages<SYS_munlock>},
        {230, "mlockall", {integer}, [](SystemCall&) -> std::int64_t { return 0; }},
        {231, "munlockall", {}, [](SystemCall&) -> std::int64_t { return 0; }},
        {232, "mincore", {pointer, number, pointer}, tell_residency},
    });
    return rows;
}

} // namespace abide::linux_os
