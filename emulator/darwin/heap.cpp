#include "emulator/darwin/heap.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

constexpr std::uint64_t granule = 64 * kibibyte;
/// Anything larger is mapped and unmapped on its own.
constexpr std::uint64_t largest_kept = mebibyte;
/// Follows each block, so that a store just past its end can be told from one into its neighbour.
constexpr std::uint64_t gap = 16;

/// Multiples of 16, and above 128 four sizes to each doubling.
std::uint64_t block_size_for(std::uint64_t size, std::uint64_t alignment) {
    const std::uint64_t step = size > largest_kept ? granule : std::max<std::uint64_t>(std::bit_floor(size) / 4, 16);
    return Address{std::max<std::uint64_t>(size, gap + 1)}.rounded_up(std::max(step, alignment)).value;
}

} // namespace

Address Heap::allocate(std::uint64_t size, std::uint64_t alignment) {
    if (size >= address_space_end.value || alignment >= address_space_end.value) {
        fail_with(ENOMEM);
    }
    const std::uint64_t block_size = block_size_for(size + gap, alignment);
    Address block;
    if (block_size > largest_kept || alignment > granule) {
        block = add_slab(std::max(block_size, largest_kept + granule), alignment);
    } else {
        std::vector<Address>& blocks = free_blocks_[block_size];
        if (blocks.empty()) {
            const Address start = add_slab(block_size, granule);
            for (std::uint64_t index = std::max<std::uint64_t>(granule / block_size, 1); index-- > 0;) {
                blocks.push_back(start + index * block_size);
            }
        }
        block = blocks.back();
        blocks.pop_back();
    }
    Slab& slab = slabs_.at(block.rounded_down(granule).value);
    slab.in_use[(block - slab.range.start) / slab.block_size] = true;
    note_size(block, size);
    return block;
}

void Heap::note_size(Address block, std::uint64_t size) const {
    if (Observer* observer = guest_->machine.observer) {
        observer->on_allocation({block, block + size}, {block, block + size_of(block) + gap});
    }
}

std::uint64_t Heap::grant_whole(Address block) const {
    const std::uint64_t size = size_of(block);
    if (size != 0) {
        note_size(block, size);
    }
    return size;
}

Address Heap::add_slab(std::uint64_t block_size, std::uint64_t alignment) {
    AddressSpace& memory = guest_->machine.memory;
    const std::uint64_t size = Address{block_size}.rounded_up(granule).value;
    const Address start = memory.find_free(size, guest_->layout.mappings_top, std::max(alignment, granule));
    memory.map({start, start + size}, read_write, {.name = "[heap]"});
    slabs_[start.value] = {{start, start + size}, block_size, std::vector<bool>(size / block_size)};
    return start;
}

Address Heap::allocate_zeroed(std::uint64_t size) {
    const Address block = allocate(size);
    if (size <= largest_kept) {
        std::ranges::fill(guest_->machine.memory.writable_bytes(block, size), std::byte{0});
        guest_->machine.memory.note_work(size);
    }
    return block;
}

Address Heap::copy_of(std::string_view string) {
    const Address copy = allocate_zeroed(string.size() + 1);
    guest_->machine.memory.write_bytes(copy, std::as_bytes(std::span(string)));
    guest_->machine.memory.note_work(string.size());
    return copy;
}

std::uint64_t Heap::size_of(Address block) const {
    const auto found = slabs_.find(block.rounded_down(granule).value);
    if (found == slabs_.end()) {
        return 0;
    }
    const Slab& slab = found->second;
    const std::uint64_t offset = block - slab.range.start;
    const std::uint64_t index = offset / slab.block_size;
    return offset % slab.block_size == 0 && index < slab.in_use.size() && slab.in_use[index] ? slab.block_size - gap
                                                                                             : 0;
}

bool Heap::release(Address block) {
    const std::uint64_t size = size_of(block) + gap;
    if (size == gap) {
        return false;
    }
    if (Observer* observer = guest_->machine.observer) {
        observer->on_release(block);
    }
    const auto found = slabs_.find(block.rounded_down(granule).value);
    if (Slab& slab = found->second; size > largest_kept) {
        guest_->machine.memory.unmap(slab.range);
        slabs_.erase(found);
    } else {
        slab.in_use[(block - slab.range.start) / size] = false;
        free_blocks_[size].push_back(block);
    }
    return true;
}

} // namespace abide::darwin
