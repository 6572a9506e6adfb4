// malloc.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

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
                 function("void *aligned_alloc(size_t, size_t)",
                          [](Process& process, std::size_t alignment, std::size_t size) {
                              // Unlike glibc, Apple insists that the size is a multiple of the alignment.
                              return allocate_aligned(process, alignment != 0 && size % alignment == 0 ? alignment : 0,
                                                      size);
                          }),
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
                 function("size_t malloc_good_size(size_t)",
                          [](std::size_t size) { return Address{std::max<std::size_t>(size, 1)}.rounded_up(16); }),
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
            {"",
             "",
             {},
             {function("size_t _malloc_zone_size(void *, const void *)",
                       [](Process& process, Word, Address block) { return process.heap.grant_whole(block); })}}};
}

} // namespace abide::darwin
