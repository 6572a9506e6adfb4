// What the kernel's ELF loader does. The program then finds, from sp upwards: argc, argv, null, envp, null, the
// auxiliary vector, and the strings that those point to. See "Process initialization" in Arm's SYSVABI64.
#include "emulator/linux/exec.hpp"

#include "emulator/linux/cpu_features.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

namespace abide::linux_os {
namespace {

struct OpenImage {
    Descriptor file;
    std::unique_ptr<Image> image;
};

OpenImage open_image(const Path& path) {
    Descriptor file = open_for_reading(path);
    auto image = load_image(std::make_unique<MappedFile>(file.number(), path));
    return {std::move(file), std::move(image)};
}

void require_runnable(const Image& image) {
    if (!image.plan().entry) {
        throw Error(image.path(), "a shared library, not an executable: it has no entry point",
                    "run a program that uses it");
    }
    if (access(image.path().c_str(), X_OK) != 0) {
        throw Error(image.path(), "not executable: it lacks execute permission", text("run chmod +x {}", image.path()));
    }
}

std::uint64_t stack_size() {
    constexpr std::uint64_t usual = 8 * mebibyte;
    rlimit limit{};
    getrlimit(RLIMIT_STACK, &limit);
    return limit.rlim_cur == RLIM_INFINITY
               ? usual
               : std::clamp<std::uint64_t>(limit.rlim_cur, usual, largest_stack) / page_size * page_size;
}

void map_segment(AddressSpace& memory, const OpenImage& source, const Segment& segment, std::uint64_t slide) {
    const Address start = segment.range.start + slide;
    const AddressRange pages = pages_of(start, segment.range.size());
    const auto offset = static_cast<std::uint64_t>(segment.offset);
    const std::uint64_t lead = start - pages.start;
    if (segment.file_size == 0 || segment.file_size < segment.range.size()) {
        memory.map(pages, read_write);
    }
    if (segment.file_size != 0) {
        if (offset % page_size != lead) {
            throw Error(source.image->path(), "malformed: a segment's address and file offset differ within a page",
                        "link it again, without -N or -n");
        }
        const AddressRange from_file = pages_of(start, segment.file_size);
        memory.map(from_file, read_write,
                   {.descriptor = source.file.number(),
                    .offset = offset - lead,
                    .name = std::filesystem::absolute(source.image->path())});
        if (const Address end = start + segment.file_size; segment.file_size < segment.range.size()) {
            std::ranges::fill(memory.writable_bytes(end, from_file.end - end), std::byte{0});
        }
    }
    memory.protect(pages, segment.permissions);
}

/// `base` is where a position-independent image's first page goes.
const Module& map_image(Machine& machine, OpenImage source, Address base) {
    const LoadPlan& plan = source.image->plan();
    const std::uint64_t slide = plan.position_independent ? base - plan.pages().start : 0;
    try {
        for (const Segment& segment : plan.segments) {
            map_segment(machine.memory, source, segment, slide);
        }
    } catch (const std::system_error& failure) {
        throw Error(source.image->path(),
                    text("cannot be mapped at {}: {}", plan.pages().start + slide, failure.what()),
                    text("link it above {}, and make sure that its data fits in memory", lowest_mapping));
    }
    return machine.add_module({std::move(source.image), slide});
}

class StackBuilder {
public:
    StackBuilder(AddressSpace& memory, Address top) : memory_(&memory), sp_(top) {}

    Address push(std::span<const std::byte> bytes, std::uint64_t alignment = 1) {
        sp_ = (sp_ - bytes.size()).rounded_down(alignment);
        memory_->write_bytes(sp_, bytes);
        return sp_;
    }
    Address push(const std::string& string) {
        return push(std::as_bytes(std::span(string.c_str(), string.size() + 1)));
    }
    /// Returns their addresses and a null. The strings lie in order, as programs that rewrite their title expect.
    std::vector<std::uint64_t> push_all(const std::vector<std::string>& strings) {
        std::vector<std::uint64_t> pointers(strings.size() + 1);
        for (std::size_t index = strings.size(); index-- > 0;) {
            pointers[index] = push(strings[index]).value;
        }
        return pointers;
    }

private:
    AddressSpace* memory_;
    Address sp_;
};

Address build_stack(Process& process, const Module& program) {
    constexpr std::uint64_t stack_alignment = 16;
    constexpr std::uint64_t clock_ticks = 100;
    const LoadPlan& plan = program.image->plan();
    StackBuilder stack(process.machine.memory, process.machine.stack.end - sizeof(Address));
    const Address file_name = stack.push(process.options.program.native());
    const auto environment = stack.push_all(process.options.environment);
    const auto arguments = stack.push_all(process.options.arguments);
    const Address platform = stack.push("aarch64");
    std::array<std::byte, 16> random_bytes{};
    process.entropy.fill(random_bytes);
    const Address random = stack.push(random_bytes);

    std::vector<std::uint64_t> words{process.options.arguments.size()};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), environment.begin(), environment.end());
    const std::size_t before_vector = words.size();
    for (const auto& [type, value] : std::initializer_list<std::pair<std::uint64_t, std::uint64_t>>{
             {AT_HWCAP, hardware_capabilities()},
             {AT_PAGESZ, page_size},
             {AT_CLKTCK, clock_ticks},
             {AT_PHDR, program.slid(plan.program_headers).value},
             {AT_PHENT, sizeof(Elf64_Phdr)},
             {AT_PHNUM, plan.program_header_count},
             {AT_BASE, process.interpreter != nullptr ? process.interpreter->slide : 0},
             {AT_FLAGS, 0},
             {AT_ENTRY, program.slid(plan.entry).value},
             {AT_UID, getuid()},
             {AT_EUID, geteuid()},
             {AT_GID, getgid()},
             {AT_EGID, getegid()},
             {AT_SECURE, 0},
             {AT_RANDOM, random.value},
             {AT_HWCAP2, 0},
             {AT_EXECFN, file_name.value},
             {AT_PLATFORM, platform.value},
             {AT_NULL, 0}}) {
        words.insert(words.end(), {type, value});
    }
    process.auxiliary_vector = as_characters(std::as_bytes(std::span(words).subspan(before_vector)));
    return stack.push(std::as_bytes(std::span(words)), stack_alignment);
}

} // namespace

void exec(Process& process) {
    Machine& machine = process.machine;
    const ProcessOptions& options = process.options;
    OpenImage source = open_image(options.program);
    require_runnable(*source.image);
    const LoadPlan& plan = source.image->plan();
    process.executable = std::filesystem::canonical(options.program);
    process.sysroot = Sysroot(options.sysroot, plan.interpreter, options.program);

    const std::uint64_t size = stack_size();
    const Layout layout = choose_layout(options.aslr ? std::optional(options.seed) : std::nullopt, size);
    process.layout = layout;
    machine.stack = {layout.stack_top - size, layout.stack_top};
    machine.memory.map(machine.stack, {.read = true, .write = true, .execute = plan.executable_stack},
                       {.name = "[stack]"});

    const Module& program = map_image(machine, std::move(source), layout.executable_base.rounded_down(plan.alignment));
    process.heap_start = process.heap_end = program.range().end + layout.heap_gap;
    if (!plan.interpreter.empty()) {
        OpenImage linker = open_image(process.sysroot.resolve(plan.interpreter));
        const LoadPlan& linker_plan = linker.image->plan();
        const Address base =
            machine.memory.find_free(linker_plan.pages().size(), layout.mappings_top, linker_plan.alignment);
        process.interpreter = &map_image(machine, std::move(linker), base);
    }

    const Module& first = process.interpreter != nullptr ? *process.interpreter : program;
    machine.cpu.write(Register::sp, build_stack(process, program).value);
    machine.cpu.write(Register::pc, first.slid(first.image->plan().entry).value);
}

} // namespace abide::linux_os
