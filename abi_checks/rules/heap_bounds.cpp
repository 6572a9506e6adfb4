// heap-bounds, and the two breaks of buffer-bounds that need no harness: a scanf into a variable that is too small, and
// a system call with a bad pointer.

#include "abi_checks/rules/value_rules.hpp"
#include "loader/layout.hpp"
#include <algorithm>

namespace abide {
namespace {

/// A static program holds the C library's own assembly, which reads past a string's end wherever no page ends.
bool is_users_assembly(const Scene& scene, const Block& block) {
    const Origin& origin = block.origin;
    if (origin.author != Author::person || origin.may_be_compiled || origin.trusted || origin.module == nullptr) {
        return false;
    }
    const bool is_static = origin.module->number == 1 && origin.module->image->plan().interpreter.empty();
    return !is_static || scene.locate(block.start).line != 0;
}

/// A string routine loads a whole word or vector that holds the end, or the rest of that aligned 64 bytes as vectors.
bool is_harmless_load(const HeapBlock& block, AddressRange bytes) {
    constexpr std::uint64_t vector = 16;
    constexpr std::uint64_t widest = 64;
    if (bytes.overlaps(block.bytes)) {
        return bytes.size() >= vector || bytes.start.aligned_to(bytes.size());
    }
    return bytes.size() >= vector && bytes.start.aligned_to(vector) &&
           bytes.start >= block.bytes.start.rounded_down(widest) && bytes.end <= block.bytes.end.rounded_up(widest);
}

/// Such a load may also begin in the room of a neighbour of the block that it is meant for.
bool is_harmless_load(const HeapBlocks& heap, AddressRange bytes) {
    constexpr std::uint64_t widest = 64;
    const AddressRange near{bytes.start.rounded_down(widest), bytes.end.rounded_up(widest)};
    for (auto each = heap.all().upper_bound(near.start); each != heap.all().end() && each->second.room.start < near.end;
         ++each) {
        if (!each->second.is_freed && is_harmless_load(each->second, bytes)) {
            return true;
        }
    }
    return false;
}

struct HeapAccess {
    Address instruction;
    bool writes = false;
    AddressRange bytes;
    std::string_view function; ///< Of the C library, if the instruction is a call to the one that makes the access.
};

Story tell(const Scene& scene, const HeapBlock& block, const HeapAccess& access) {
    const std::int64_t first = access.bytes.start.distance_from(block.bytes.start);
    const std::int64_t last = access.bytes.end.distance_from(block.bytes.start) - 1;
    const std::string verb = access.function.empty()
                                 ? std::string(access.writes ? "stores" : "loads")
                                 : text("has {} {}", access.function, access.writes ? "store" : "load");
    const std::string size = counted(block.bytes.size(), "byte");
    Story story{
        .message = text("{} {} {} a heap block of {}", scene.routine(access.instruction), verb,
                        first < 0 ? "before the start of" : "past the end of", size),
        .location = scene.locate(access.instruction),
        .label =
            first == last ? text("touches byte {} of it", first) : text("touches bytes {} to {} of it", first, last),
        .fix = first < 0 ? "check the offset, and the loop's first round"
                         : text("allocate at least {} bytes, or check the offset and the loop's last round", last + 1),
        .calls = scene.callers(scene.stack.depth() - (access.function.empty() ? 0 : 1))};
    if (block.allocated_at) {
        story.notes.push_back(text("the block was allocated at {}", scene.place(block.allocated_at)));
    }
    if (block.is_freed) {
        story.message = text("{} {} {} a heap block that has been freed", scene.routine(access.instruction), verb,
                             access.writes ? "into" : "from");
        story.notes.push_back(block.freed_at ? text("and freed at {}", scene.place(block.freed_at))
                                             : "a library has freed it");
        story.fix = "load what is needed from the block before it is freed, and after realloc use only its result";
    }
    return story;
}

void judge(const Scene& scene, const Block& code, const HeapAccess& access) {
    HeapBlocks& heap = scene.context.heap;
    if (access.bytes.size() == 0 || heap.safe_around(access.bytes).holds(access.bytes)) {
        return;
    }
    const HeapBlock* block = heap.find({access.bytes.start, access.bytes.start + 1});
    // An access that is nearer to the next block's start than to this one's end is meant for that one.
    if (const HeapBlock* above = block != nullptr ? heap.find({block->room.end, block->room.end + 1}) : nullptr;
        above != nullptr && !above->is_freed && access.bytes.start >= block->room.end - sizeof(Address) &&
        (block->is_freed || access.bytes.start > block->bytes.end + sizeof(Address))) {
        block = above;
    }
    const Mapping* mapping = scene.memory().find(access.bytes.start);
    if (block == nullptr || mapping == nullptr || (block->is_freed && mapping->name != "[heap]") ||
        (!access.writes && access.function.empty() && is_harmless_load(heap, access.bytes)) ||
        scene.context.log.has_seen(Rule::heap_bounds, access.instruction) || !is_users_assembly(scene, code)) {
        return;
    }
    // A block that is too small is overrun at many instructions.
    const Address cause = block->is_freed ? block->freed_at : block->allocated_at;
    if (scene.is_first_at(Rule::heap_bounds, cause ? cause : access.instruction, access.instruction)) {
        scene.context.log.report({Rule::heap_bounds, access.instruction, scene.entry_of(access.instruction)},
                                 [&] { return tell(scene, *block, access); });
    }
}

/// A call from hand-written code to the C library, just before the callee runs.
class LibraryCall {
public:
    LibraryCall(const Scene& scene, const Block& caller, const Signature& signature)
        : scene_(&scene), caller_(&caller), signature_(&signature) {}

    /// Only what the function is sure to touch counts: `read` and `fgets` may stop short of their size.
    void check() const {
        if (is_one_of({"memcpy", "memmove"})) {
            touch(1, argument(2), false);
        }
        if (is_one_of({"memcpy", "memmove", "memset", "strncpy"})) {
            touch(0, argument(2), true);
        } else if (is_one_of({"bzero"})) {
            touch(0, argument(1), true);
        } else if (is_one_of({"strcpy", "stpcpy", "strcat"})) {
            touch(1, string_size(1), false);
            touch(0, string_size(1) + (is_one_of({"strcat"}) ? string_size(0) - 1 : 0), true);
        } else if (is_one_of({"strlen", "puts", "fputs", "strdup"})) {
            touch(0, string_size(0), false);
        }
        const Prototype& prototype = signature_->prototype;
        for (std::size_t index = prototype.named_count; index < prototype.parameters.size(); ++index) {
            const Parameter& parameter = prototype.parameters[index];
            if (parameter.type->element && parameter.name.ends_with(" %s")) {
                touch(index, string_size(index), false);
            }
            touch(index, parameter.stored_size, true);
            check_variable(index);
        }
    }

private:
    [[nodiscard]] bool is_one_of(std::initializer_list<std::string_view> names) const {
        return std::ranges::count(names, signature_->prototype.name) != 0;
    }

    [[nodiscard]] std::uint64_t argument(std::size_t index) const {
        const Piece& piece = signature_->layout.arguments[index].pieces.front();
        return piece.reg != Register::none
                   ? scene_->cpu().read(piece.reg)
                   : scene_->memory().try_read<std::uint64_t>(scene_->sp + piece.stack_offset).value_or(0);
    }

    /// With its NUL. 1 if it is not on the heap and cannot be read.
    [[nodiscard]] std::uint64_t string_size(std::size_t index) const {
        const Address start = untagged({argument(index)});
        return scene_->memory().string(start, scene_->memory().accessible(start, 16 * mebibyte, Access::read)).size() +
               1;
    }

    void touch(std::size_t index, std::uint64_t size, bool writes) const {
        const Address start = untagged({argument(index)});
        judge(*scene_, *caller_,
              {caller_->last_instruction(),
               writes,
               {start, start + std::min(size, address_space_end.value)},
               signature_->prototype.name});
    }

    /// A variable ends where its size says, or else at the next label or the end of its section.
    void check_variable(std::size_t index) const {
        const Parameter& parameter = signature_->prototype.parameters[index];
        const Module* module = caller_->origin.module;
        if (parameter.stored_size == 0 || module == nullptr) {
            return;
        }
        const Address start = module->unslid(untagged({argument(index)}));
        const SymbolTable& symbols = module->image->symbols();
        const Symbol* variable = symbols.at(start);
        if (variable == nullptr || variable->in_code) {
            return;
        }
        const auto later = symbols.within({start + 1, start + parameter.stored_size});
        Address end = later.empty() ? variable->section_end : later.front().address;
        end = variable->size != 0 ? start + variable->size : end;
        const Address call = caller_->last_instruction();
        if (end <= start || end - start >= parameter.stored_size || !is_users_assembly(*scene_, *caller_)) {
            return;
        }
        scene_->context.log.report({Rule::buffer_bounds, call, scene_->entry_of(call)}, [&] {
            const std::string conversion = parameter.name.substr(parameter.name.find('%'));
            return Story{.message = text("{} has {} store past the end of {}", scene_->routine(call),
                                         signature_->prototype.name, variable->name),
                         .location = scene_->locate(call),
                         .label = text("{} stores {} bytes, and {} has {}", conversion, parameter.stored_size,
                                       variable->name, end - start),
                         .fix = text("declare {} with `{}`, or use a narrower conversion", variable->name,
                                     parameter.stored_size == 8 ? ".quad 0" : text(".skip {}", parameter.stored_size)),
                         .calls = scene_->callers(scene_->stack.depth() - 1)};
        });
    }

    const Scene* scene_;
    const Block* caller_;
    const Signature* signature_;
};

} // namespace

void check_heap_access(const Scene& scene, Address instruction, bool writes, AddressRange bytes) {
    judge(scene, scene.block, {instruction, writes, bytes});
}

void check_library_accesses(const Scene& scene, const Block& caller, const Signature& signature) {
    LibraryCall(scene, caller, signature).check();
}

void report_bad_pointer(const Scene& scene) {
    const Address call = scene.block.last_instruction();
    if (scene.block.exit != Flow::trap || !is_users_assembly(scene, scene.block)) {
        return;
    }
    // A program may probe an address in this way on purpose.
    scene.context.log.report({Rule::buffer_bounds, call, scene.entry_of(call), Severity::warning}, [&] {
        return Story{.message = text("{} gives the kernel a pointer that is not valid", scene.routine(call)),
                     .location = scene.locate(call),
                     .label = "this system call fails with EFAULT, and does nothing",
                     .fix = "pass the address of the buffer, from `adr` or `adrp`, and not its contents; what the "
                            "kernel stores into has to be in .data or .bss",
                     .calls = scene.callers()};
    });
}

} // namespace abide
