// What the kernel's ELF loader does. The program then finds, from sp upwards: argc, argv, null, envp, null, the
// auxiliary vector, and the strings that those point to. See "Process initialization" in Arm's SYSVABI64.
#include "emulator/linux/exec.hpp"

#include "emulator/linux/extension_state.hpp"
#include "emulator/linux/signal_frame.hpp"
#include "emulator/loading.hpp"

#include <elf.h>
#include <unistd.h>

#include <algorithm>

namespace abide::linux_os {
namespace {

OpenImage open_image(const Path& path) {
    Descriptor file = open_for_reading(path);
    auto image = load_elf_image(std::make_unique<MappedFile>(file.number(), path));
    return {std::move(file), std::move(image)};
}

void require_runnable(const Image& image) {
    if (!image.plan().entry) {
        throw Error(image.path(), "a shared library, not an executable: it has no entry point",
                    "run a program that uses it");
    }
    require_execute_permission(image.path());
}

void guard_code(Machine& machine, const Module& module) {
    const LoadPlan& plan = module.image->plan();
    if (!plan.has_landing_pads || !machine.cpu.model().executes(Extension::bti)) {
        return;
    }
    for (Segment segment : plan.segments) {
        if (segment.permissions.execute) {
            segment.permissions.guarded = true;
            machine.memory.protect(machine.memory.whole_pages(module.slid(segment.range.start), segment.range.size()),
                                   segment.permissions);
        }
    }
}

Address build_stack(Process& process, const Module& program) {
    constexpr std::uint64_t stack_alignment = 16;
    constexpr std::uint64_t clock_ticks = 100;
    const LoadPlan& plan = program.image->plan();
    StackBuilder stack(process.machine.memory, process.machine.stack.end - sizeof(Address));
    const Address file_name = stack.push(process.options.program.native());
    const auto environment = stack.push_all(process.options.environment);
    const auto arguments = stack.push_all(process.options.arguments);
    process.environment_strings = {environment.front() != 0 ? Address{environment.front()} : file_name, file_name};
    process.argument_strings = {{arguments.front()}, process.environment_strings.start};
    const Address platform = stack.push("aarch64");
    std::array<std::byte, 16> random_bytes{};
    process.entropy.fill(random_bytes);
    const Address random = stack.push(random_bytes);

    std::vector<std::uint64_t> words{process.options.arguments.size()};
    words.insert(words.end(), arguments.begin(), arguments.end());
    words.insert(words.end(), environment.begin(), environment.end());
    const std::size_t before_vector = words.size();
    for (const auto& [type, value] : std::initializer_list<std::pair<std::uint64_t, std::uint64_t>>{
             {AT_HWCAP, process.machine.cpu.model().capabilities()[0]},
             {AT_MINSIGSTKSZ, sufficient_signal_stack(process.machine.cpu.model())},
             {AT_PAGESZ, process.memory().guest_page_size},
             {AT_CLKTCK, clock_ticks},
             {AT_PHDR, program.slid(plan.program_headers).value},
             {AT_PHENT, sizeof(Elf64_Phdr)},
             {AT_PHNUM, plan.program_header_count},
             {AT_BASE, process.interpreter != nullptr ? process.interpreter->slide : 0},
             {AT_FLAGS, 0},
             {AT_ENTRY, program.slid(plan.entry).value},
             {AT_UID, process.host.user(getuid())},
             {AT_EUID, process.host.user(geteuid())},
             {AT_GID, process.host.group(getgid())},
             {AT_EGID, process.host.group(getegid())},
             {AT_SECURE, 0},
             {AT_RANDOM, random.value},
             {AT_HWCAP2, process.machine.cpu.model().capabilities()[1]},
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
    machine.memory.guest_page_size = options.guest_page_size;
    OpenImage source = open_image(options.program);
    require_runnable(*source.image);
    const LoadPlan& plan = source.image->plan();
    std::error_code has_no_name;
    process.executable = std::filesystem::canonical(options.program, has_no_name);
    process.executable = has_no_name ? options.program : process.executable;
    process.sysroot = Sysroot(options.sysroot, plan.interpreter, options.program);
    if (options.sysroot && !process.sysroot.folder().empty()) {
        process.options.sysroot = process.sysroot.folder(); // For its successors, wherever the guest has gone by then.
    }

    const auto stack_limit = process.memory_limits.find(RLIMIT_STACK);
    const bool has_limit = stack_limit != process.memory_limits.end() && stack_limit->second.rlim_cur <= largest_stack;
    process.lay_out(std::max(usual_stack_size(), has_limit ? stack_limit->second.rlim_cur / page_size * page_size : 0),
                    plan.executable_stack);
    const Layout& layout = process.layout;

    const Module& program = map_image(machine, std::move(source), base_of_program(plan, layout, Target::linux_os));
    process.heap_start = process.heap_end = (program.range().end + layout.heap_gap).rounded_up(options.guest_page_size);
    if (!plan.interpreter.empty()) {
        OpenImage linker = open_image(process.sysroot.resolve(plan.interpreter));
        const LoadPlan& linker_plan = linker.image->plan();
        const Address base =
            machine.memory.find_free(linker_plan.pages().size(), layout.mappings_top, linker_plan.alignment);
        process.interpreter = &map_image(machine, std::move(linker), base);
    }

    const Module& first = process.interpreter != nullptr ? *process.interpreter : program;
    guard_code(machine, first);
    start_extension_state(process);
    process.first_sp = build_stack(process, program);
    machine.cpu.write(Register::sp, process.first_sp.value);
    machine.cpu.write(Register::pc, first.slid(first.image->plan().entry).value);
}

} // namespace abide::linux_os
