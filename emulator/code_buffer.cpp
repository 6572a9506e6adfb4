// Generated code calls the engine's helpers and abide's hooks directly only if it lies within 2 GiB of them. The linker
// sends calls of `mmap64` here, so that the engine's code buffer lands that near to a statically linked abide.

#include <sys/mman.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

void* __real_mmap64(void* place, size_t size, int protection, int flags, int descriptor, off_t offset);

void* __wrap_mmap64(void* place, size_t size, int protection, int flags, int descriptor, off_t offset) {
    if (place == nullptr && (protection & PROT_EXEC) != 0 && (flags & MAP_ANONYMOUS) != 0) {
        // There is room for three.
        if (void* near = __real_mmap64(place, size, protection, flags | MAP_32BIT, descriptor, offset);
            near != MAP_FAILED) {
            return near;
        }
    }
    return __real_mmap64(place, size, protection, flags, descriptor, offset);
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,misc-use-internal-linkage)
