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

Address users_call(const Block& call_site, const Block* left_by) {
    if (left_by != nullptr) {
        return left_by->last_instruction();
    }
    return call_site.origin.trusted ? Address{} : call_site.last_instruction();
}

Address users_call(const Scene& scene) {
    const Frame& frame = scene.frame();
    return frame.is_root() ? Address{} : users_call(*frame.call_site, frame.left_by);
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
    on_arrival(scene.context, scene.block.start);
    if (is_entry(scene.block.start)) {
        on_entry(scene.context, scene.block.start, users_call(scene));
    }
}

void MallocCalls::on_arrival(RuleContext& context, Address block) {
    // After a tail call, such as realloc's to malloc, two calls end together.
    for (std::size_t index = open_.size(); index-- > 0;) {
        if (open_[index].return_address == block && open_[index].sp == context.machine.cpu.read_address(Register::sp)) {
            finish(context, open_[index]);
            open_.erase(open_.begin() + static_cast<std::ptrdiff_t>(index));
        }
    }
}

void MallocCalls::on_entry(RuleContext& context, Address entry, Address site) {
    const Cpu& cpu = context.machine.cpu;
    HeapBlocks& blocks = context.heap;
    const Kind kind = entries_.at(entry.value);
    const Address first = untagged(cpu.read_address(Register::x0));
    if (kind == Kind::free) {
        blocks.mark_freed(first, site);
        return;
    }
    const std::uint64_t second = cpu.read(Register::x1);
    OpenCall& call = open_.emplace_back(
        OpenCall{kind, cpu.read_address(Register::lr), cpu.read_address(Register::sp), site, first, second});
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

void MallocCalls::finish(RuleContext& context, const OpenCall& call) {
    HeapBlocks& blocks = context.heap;
    Address result = context.machine.cpu.read_address(Register::x0);
    if (call.kind == Kind::posix_memalign) {
        const bool has_failed = static_cast<std::uint32_t>(result.value) != 0;
        result =
            has_failed ? Address{} : context.machine.memory.try_read<Address>(call.first_argument).value_or(Address{});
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
