// malloc and mmap.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <sys/mman.h>

namespace abide::darwin {
namespace {

Address allocate(Process& process, std::size_t size) {
    return process.heap.allocate(size);
}

Address allocate_zeroed(Process& process, std::size_t count, std::size_t size) {
    std::size_t total = 0;
    return process.heap.allocate_zeroed(__builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

Address allocate_aligned(Process& process, std::size_t alignment, std::size_t size) {
    if (!std::has_single_bit(alignment) || alignment < sizeof(Address)) {
        fail_with(EINVAL);
    }
    return process.heap.allocate(size, alignment);
}

int allocate_aligned_into(Process& process, Address* place, std::size_t alignment, std::size_t size) {
    try {
        *place = allocate_aligned(process, alignment, size);
        return 0;
    } catch (const std::system_error& failure) {
        return darwin_errno(failure.code().value());
    }
}

std::uint64_t size_of_block(Process& process, Address block) {
    const std::uint64_t size = process.heap.size_of(block);
    if (block && size == 0) {
        throw Abort{text("{} did not come from malloc, or has already been freed", block)};
    }
    return size;
}

void release(Process& process, Address block) {
    if (!process.heap.release(block)) {
        size_of_block(process, block);
    }
}

Address reallocate(Process& process, Address block, std::size_t size) {
    const std::uint64_t old_size = size_of_block(process, block);
    if (block && size <= old_size && size >= old_size / 2) {
        process.heap.note_size(block, size);
        return block;
    }
    const Address moved = process.heap.allocate(size);
    process.memory().write_bytes(moved, process.memory().bytes(block, std::min(size, old_size)));
    process.memory().note_work(std::min(size, old_size));
    release(process, block);
    return moved;
}

/// All zones are the one heap. A malloc_zone_t is a table of functions, which programs also call directly.
Address default_zone(Process& process) {
    std::array<Address, 32> zone{};
    for (const auto& [index, name] :
         std::initializer_list<std::pair<std::size_t, const char*>>{{2, "_malloc_zone_size"},
                                                                    {3, "malloc_zone_malloc"},
                                                                    {6, "malloc_zone_free"},
                                                                    {7, "malloc_zone_realloc"}}) {
        zone.at(index) = process.stubs.address_of(name);
    }
    return process.constant(std::string(as_characters(std::as_bytes(std::span(zone)))));
}

constexpr int darwin_map_anonymous = 0x1000;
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
                                       Constant{"MAP_JIT", 0x800, 0}};

AddressRange darwin_pages(Address start, std::size_t size) {
    if (!start.aligned_to(darwin_page_size) || size == 0) {
        fail_with(EINVAL);
    }
    if (size >= address_space_end.value) {
        fail_with(ENOMEM);
    }
    return {start, (start + size).rounded_up(darwin_page_size)};
}

std::uint64_t map_pages(Process& process, Address hint, std::size_t size, int protection, int flags, Fd descriptor,
                        std::uint64_t offset) {
    constexpr Address end_of_page_zero{4 * gibibyte};
    const bool is_fixed = (flags & MAP_FIXED) != 0;
    const bool is_anonymous = (flags & darwin_map_anonymous) != 0;
    AddressRange range = darwin_pages(is_fixed ? hint : hint.rounded_down(darwin_page_size), size);
    if ((flags & (MAP_SHARED | MAP_PRIVATE)) == 0 || offset % darwin_page_size != 0) {
        fail_with(EINVAL);
    }
    if ((is_fixed && hint < end_of_page_zero) || (!is_anonymous && descriptor < 0)) {
        fail_with(is_fixed ? ENOMEM : EBADF);
    }
    if (!is_fixed && (hint < end_of_page_zero || !process.memory().is_free(range))) {
        range =
            darwin_pages(process.memory().find_free(range.size(), process.layout.mappings_top, darwin_page_size), size);
    }
    process.memory().map(range, Permissions::from_protection(protection),
                         {.descriptor = is_anonymous ? -1 : descriptor.number,
                          .offset = offset,
                          .shared = (flags & MAP_SHARED) != 0,
                          .reserves_swap = false});
    return range.start.value;
}

} // namespace

Parts allocation_parts() {
    return {{"stdlib.h",
             "#include <alloca.h>\n",
             {},
             {
                 function("void *malloc(size_t)", allocate),
                 function("void *calloc(size_t, size_t)", allocate_zeroed),
                 function("void *realloc(void *, size_t)", reallocate),
                 function("void free(void *)", release),
                 function("void *aligned_alloc(size_t, size_t)", allocate_aligned),
                 function("int posix_memalign(void **, size_t, size_t)", allocate_aligned_into),
                 function("void *valloc(size_t)",
                          [](Process& process, std::size_t size) {
                              return allocate_aligned(process, darwin_page_size, size);
                          }),
             }},
            {"malloc/malloc.h",
             "typedef struct _malloc_zone_t malloc_zone_t;\n",
             {},
             {
                 function("size_t malloc_size(const void *)",
                          [](Process& process, Address block) { return process.heap.grant_whole(block); }),
                 function("malloc_zone_t *malloc_default_zone(void)", default_zone),
                 function("malloc_zone_t *malloc_create_zone(size_t, unsigned)", default_zone),
                 function("void malloc_set_zone_name(malloc_zone_t *, const char *)", [] {}),
                 function("void *malloc_zone_malloc(malloc_zone_t *, size_t)",
                          [](Process& process, Word, std::size_t size) { return allocate(process, size); }),
                 function("void *malloc_zone_realloc(malloc_zone_t *, void *, size_t)",
                          [](Process& process, Word, Address block, std::size_t size) {
                              return reallocate(process, block, size);
                          }),
                 function("void malloc_zone_free(malloc_zone_t *, void *)",
                          [](Process& process, Word, Address block) { release(process, block); }),
             }},
            {"sys/mman.h",
             "#define MAP_FAILED ((void *)-1)\n",
             {mapping_constants},
             {
                 function("void *mmap(void *, size_t, int, int, int, off_t)", map_pages),
                 function("int munmap(void *, size_t)",
                          [](AddressSpace& memory, Address start, std::size_t size) {
                              memory.unmap(darwin_pages(start, size));
                              return 0;
                          }),
                 function("int mprotect(void *, size_t, int)",
                          [](AddressSpace& memory, Address start, std::size_t size, int protection) {
                              memory.protect(darwin_pages(start, size), Permissions::from_protection(protection));
                              return 0;
                          }),
                 // On Darwin no advice changes what memory holds.
                 function("int madvise(void *, size_t, int)", [] { return 0; }),
             }},
            // The engine notices changed code by itself, and a MAP_JIT page is always both writable and executable.
            {"libkern/OSCacheControl.h",
             "",
             {},
             {function("void sys_icache_invalidate(void *, size_t)",
                       [](AddressSpace& memory, Address start, std::size_t size) {
                           memory.invalidate_code({start, start + size});
                       })}},
            {"pthread.h", "", {}, {function("void pthread_jit_write_protect_np(int)", [] {})}},
            {"",
             "",
             {},
             {function("void __clear_cache(void *, void *)",
                       [](AddressSpace& memory, Address start, Address end) { memory.invalidate_code({start, end}); }),
              function("size_t _malloc_zone_size(void *, const void *)",
                       [](Process& process, Word, Address block) { return process.heap.grant_whole(block); })}}};
}

} // namespace abide::darwin
