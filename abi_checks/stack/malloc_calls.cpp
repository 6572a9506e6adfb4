#include "abi_checks/stack/malloc_calls.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr auto allocator_functions = std::to_array<std::pair<std::string_view, MallocCalls::Kind>>({
    {"__libc_malloc", MallocCalls::Kind::malloc},
    {"__libc_calloc", MallocCalls::Kind::calloc},
    {"__libc_realloc", MallocCalls::Kind::realloc},
    {"__libc_memalign", MallocCalls::Kind::memalign},
    {"aligned_alloc", MallocCalls::Kind::memalign},
    {"__libc_valloc", MallocCalls::Kind::whole_pages},
    {"__libc_pvalloc", MallocCalls::Kind::whole_pages},
    {"posix_memalign", MallocCalls::Kind::posix_memalign},
    {"malloc_usable_size", MallocCalls::Kind::usable_size},
    {"__libc_free", MallocCalls::Kind::free},
});

/// glibc puts the size in the word before a block, and makes the two together a multiple of 16 and at least 32 bytes.
HeapBlock block_at(Address start, std::uint64_t size, Address call) {
    constexpr std::uint64_t header = 8;
    const std::uint64_t room = std::max<std::uint64_t>(Address{size + header}.rounded_up(16).value, 32);
    return {{start, start + size}, {start - header, start + room}, call};
}

} // namespace

Address users_call(const Scene& scene) {
    const Frame& frame = scene.frame();
    if (frame.is_root()) {
        return {};
    }
    if (frame.left_by != nullptr) {
        return frame.left_by->last_instruction();
    }
    return frame.call_site->origin.trusted ? Address{} : frame.call_site->last_instruction();
}

bool MallocCalls::add(const Module& module) {
    const bool is_static = module.number == 1 && module.image->plan().interpreter.empty();
    if (module.is_built_in || (!is_static && !module.name().starts_with("libc.so"))) {
        return false;
    }
    std::unordered_map<std::uint64_t, Kind> found;
    bool is_glibc = false;
    for (const Symbol& symbol : module.image->symbols().all()) {
        if (const auto* known =
                std::ranges::find(allocator_functions, symbol.name, [](const auto& each) { return each.first; });
            known != allocator_functions.end()) {
            found.emplace(module.slid(symbol.address).value, known->second);
            is_glibc = is_glibc || known->second == Kind::malloc;
        }
    }
    if (is_glibc) {
        entries_.merge(found);
        const auto [lowest, highest] = std::ranges::minmax_element(entries_);
        around_entries_ = {{lowest->first}, {highest->first + instruction_size}};
    }
    return is_glibc;
}

void MallocCalls::on_block(const Scene& scene) {
    const Cpu& cpu = scene.cpu();
    HeapBlocks& blocks = scene.context.heap;
    // After a tail call, such as realloc's to malloc, two calls end together.
    for (std::size_t index = open_.size(); index-- > 0;) {
        if (open_[index].return_address == scene.block.start && open_[index].sp == cpu.read_address(Register::sp)) {
            finish(scene, open_[index]);
            open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(index));
        }
    }
    if (!is_entry(scene.block.start)) {
        return;
    }
    const Kind kind = entries_.at(scene.block.start.value);
    const Address first = untagged(cpu.read_address(Register::x0));
    if (kind == Kind::free) {
        blocks.mark_freed(first, users_call(scene));
        return;
    }
    const std::uint64_t second = cpu.read(Register::x1);
    OpenCall& call = open_.emplace_back(OpenCall{kind, cpu.read_address(Register::lr), cpu.read_address(Register::sp),
                                                 users_call(scene), first, second});
    if (kind == Kind::malloc || kind == Kind::whole_pages || kind == Kind::calloc) {
        call.size = cpu.read(Register::x0) * (kind == Kind::calloc ? second : 1);
    } else if (kind == Kind::posix_memalign) {
        call.size = cpu.read(x_register(2));
    } else if (const HeapBlock* old = kind != Kind::memalign ? blocks.find({first, first + 1}) : nullptr;
               old != nullptr && old->bytes.start == first && !old->is_freed) {
        call.old = *old;
        blocks.forget(first); // Another thread may be given its place before this call returns.
    }
}

void MallocCalls::finish(const Scene& scene, const OpenCall& call) {
    HeapBlocks& blocks = scene.context.heap;
    Address result = scene.cpu().read_address(Register::x0);
    if (call.kind == Kind::posix_memalign) {
        const bool has_failed = static_cast<std::uint32_t>(result.value) != 0;
        result = has_failed ? Address{} : scene.memory().try_read<Address>(call.first_argument).value_or(Address{});
    }
    if (const auto& old = call.old) {
        if (call.kind == Kind::usable_size) {
            return blocks.add({{old->bytes.start, old->bytes.start + result.value}, old->room, old->allocated_at});
        }
        if (blocks.find({old->bytes.start, old->room.end - sizeof(Address)}) == nullptr) {
            blocks.add(*old);
            if (result || call.size == 0) {
                blocks.mark_freed(old->bytes.start, call.site);
            }
        }
    }
    if (result && call.kind != Kind::usable_size) {
        const std::uint64_t size =
            call.kind == Kind::whole_pages ? Address{call.size}.rounded_up(page_size).value : call.size;
        blocks.add(block_at(result, size, call.site));
        if (call.kind == Kind::whole_pages) {
            blocks.forget(result);
        }
    }
}

} // namespace abide
