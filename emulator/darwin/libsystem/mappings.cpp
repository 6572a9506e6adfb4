// mmap and its kin.
//
// On Apple silicon no page is both writable and executable. Memory that was mapped with MAP_JIT is one or the other for
// each thread, as that thread has last told pthread_jit_write_protect_np. Threads take turns here, so the pages' own
// protection follows the current thread.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <sys/mman.h>

namespace abide::darwin {
namespace {

constexpr int darwin_map_anonymous = 0x1000;
constexpr int darwin_map_jit = 0x800;
constexpr std::array mapping_constants{ABIDE_CONSTANT(PROT_NONE, 0),
                                       ABIDE_CONSTANT(PROT_READ, 1),
                                       ABIDE_CONSTANT(PROT_WRITE, 2),
                                       ABIDE_CONSTANT(PROT_EXEC, 4),
                                       ABIDE_CONSTANT(MAP_SHARED, 1),
                                       ABIDE_CONSTANT(MAP_PRIVATE, 2),
                                       ABIDE_CONSTANT(MAP_FIXED, 0x10),
                                       ABIDE_CONSTANT(MAP_NORESERVE, 0x40),
                                       ABIDE_CONSTANT(MAP_ANON, darwin_map_anonymous),
                                       ABIDE_CONSTANT(MAP_ANONYMOUS, darwin_map_anonymous),
                                       Constant{"MAP_JIT", darwin_map_jit},
                                       ABIDE_CONSTANT(MADV_NORMAL, 0),
                                       ABIDE_CONSTANT(MADV_WILLNEED, 3),
                                       ABIDE_CONSTANT(MADV_DONTNEED, 4),
                                       ABIDE_CONSTANT(MADV_FREE, 5)};
constexpr std::array sync_flags{ABIDE_CONSTANT(MS_ASYNC, 1), ABIDE_CONSTANT(MS_INVALIDATE, 2),
                                ABIDE_CONSTANT(MS_SYNC, 0x10)};

AddressRange darwin_pages(Address start, std::size_t size) {
    if (!start.aligned_to(darwin_page_size) || size == 0) {
        fail_with(EINVAL);
    }
    if (size >= address_space_end.value) {
        fail_with(ENOMEM);
    }
    return {start, (start + size).rounded_up(darwin_page_size)};
}

/// What the current thread may do with pages of that protection.
Permissions permissions_for(Process& process, int protection, bool is_for_jit) {
    Permissions permissions = Permissions::from_protection(protection);
    if (permissions.write && permissions.execute) {
        if (!is_for_jit) {
            fail_with(EACCES);
        }
        permissions.write = process.pthread().writes_jit_memory;
        permissions.execute = !permissions.write;
    }
    return permissions;
}

std::string name_for(int protection, bool is_for_jit) {
    if (!is_for_jit) {
        return {};
    }
    return (protection & PROT_WRITE) != 0 && (protection & PROT_EXEC) != 0 ? switching_jit_name : fixed_jit_name;
}

std::uint64_t map_pages(Process& process, Address hint, std::size_t size, int protection, int flags, int file,
                        std::uint64_t offset) {
    constexpr Address end_of_page_zero{4 * gibibyte};
    const bool is_fixed = (flags & MAP_FIXED) != 0;
    const bool is_anonymous = (flags & darwin_map_anonymous) != 0;
    const bool is_for_jit = (flags & darwin_map_jit) != 0;
    AddressRange range = darwin_pages(is_fixed ? hint : hint.rounded_down(darwin_page_size), size);
    if ((flags & (MAP_SHARED | MAP_PRIVATE)) == 0 || offset % darwin_page_size != 0 ||
        (is_for_jit && (is_fixed || !is_anonymous || (flags & MAP_SHARED) != 0))) {
        fail_with(EINVAL);
    }
    if ((is_fixed && hint < end_of_page_zero) || (!is_anonymous && file < 0)) {
        fail_with(is_fixed ? ENOMEM : EBADF);
    }
    if (!is_fixed && (hint < end_of_page_zero || !process.memory().is_free(range))) {
        range =
            darwin_pages(process.memory().find_free(range.size(), process.layout.mappings_top, darwin_page_size), size);
    }
    // For anonymous memory the descriptor's place holds a tag for Apple's tools.
    process.memory().map(range, permissions_for(process, protection, is_for_jit),
                         {.descriptor = is_anonymous ? -1 : usable_descriptor(process, file).number,
                          .offset = is_anonymous ? 0 : offset,
                          .shared = (flags & MAP_SHARED) != 0,
                          .reserves_swap = false,
                          .name = name_for(protection, is_for_jit)});
    process.has_jit_memory |= is_for_jit;
    if ((flags & MAP_SHARED) != 0) {
        process.start_time_slices(); // So that its turn at the memory ends.
    }
    return range.start.value;
}

int protect_pages(Process& process, Address start, std::size_t size, int protection) {
    AddressSpace& memory = process.memory();
    const AddressRange range = darwin_pages(start, size);
    const Mapping* first = memory.find(start);
    const std::string old_name = first != nullptr ? first->name : "";
    if (old_name == switching_jit_name) {
        fail_with(EACCES); // Such memory keeps its protection for good.
    }
    memory.protect(range, permissions_for(process, protection, old_name == fixed_jit_name));
    if (old_name == fixed_jit_name) {
        memory.rename(range, name_for(protection, true));
    }
    memory.invalidate_code(range); // XNU may flush a page that it makes executable.
    return 0;
}

int require_mapped(AddressSpace& memory, Address start, std::size_t size) {
    if (size != 0 && !memory.is_mapped(pages_of(start, size))) {
        fail_with(ENOMEM);
    }
    return 0;
}

} // namespace

Parts mapping_parts() {
    return {{"sys/mman.h",
             "#define MAP_FAILED ((void *)-1)\n",
             {mapping_constants, sync_flags},
             {
                 function("void *mmap(void *, size_t, int, int, int, off_t)", map_pages),
                 function("int munmap(void *, size_t)",
                          [](AddressSpace& memory, Address start, std::size_t size) {
                              memory.unmap(darwin_pages(start, size));
                              return 0;
                          }),
                 function("int mprotect(void *, size_t, int)", protect_pages),
                 function("int msync(void *, size_t, int)",
                          [](AddressSpace& memory, Address start, std::size_t size, int flags) {
                              require_mapped(memory, start, darwin_pages(start, size).size());
                              return msync(memory.window() + start.value, size, flags_to_host(sync_flags, flags));
                          }),
                 // On Darwin no advice changes what memory holds. A guest cannot tell whether its memory is locked.
                 function("int madvise(void *, size_t, int)", [] { return 0; }),
                 function("int mlock(const void *, size_t)", require_mapped),
                 function("int munlock(const void *, size_t)", require_mapped),
             }},
            {"libkern/OSCacheControl.h",
             "",
             {},
             {function("void sys_icache_invalidate(void *, size_t)",
                       [](AddressSpace& memory, Address start, std::size_t size) {
                           memory.invalidate_code({start, start + size});
                       })}},
            {"pthread.h",
             "",
             {},
             {
                 function("void pthread_jit_write_protect_np(int)",
                          [](Process& process, int protects) { process.pthread().writes_jit_memory = protects == 0; }),
                 function("int pthread_jit_write_protect_supported_np(void)", [] { return 1; }),
             }},
            {"",
             "",
             {},
             {function("void __clear_cache(void *, void *)", [](AddressSpace& memory, Address start, Address end) {
                 memory.invalidate_code({start, end});
             })}}};
}

} // namespace abide::darwin
