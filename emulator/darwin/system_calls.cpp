#include "emulator/darwin/system_calls.hpp"

#include "emulator/darwin/libsystem.hpp"
#include "emulator/location.hpp"
#include "emulator/memory/code.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

/// From XNU's bsd/kern/syscalls.master.
constexpr auto numbers = std::to_array<SystemCallNumber>({
    {1, "_exit"},          {3, "read"},        {4, "write"},        {5, "open"},        {6, "close"},
    {9, "link"},           {10, "unlink"},     {12, "chdir"},       {13, "fchdir"},     {15, "chmod"},
    {20, "getpid"},        {24, "getuid"},     {25, "geteuid"},     {33, "access"},     {37, "kill"},
    {39, "getppid"},       {41, "dup"},        {43, "getegid"},     {47, "getgid"},     {54, "ioctl"},
    {57, "symlink"},       {58, "readlink"},   {60, "umask"},       {73, "munmap"},     {74, "mprotect"},
    {75, "madvise"},       {90, "dup2"},       {92, "fcntl"},       {93, "select"},     {95, "fsync"},
    {116, "gettimeofday"}, {117, "getrusage"}, {120, "readv"},      {121, "writev"},    {124, "fchmod"},
    {128, "rename"},       {131, "flock"},     {136, "mkdir"},      {137, "rmdir"},     {153, "pread"},
    {154, "pwrite"},       {194, "getrlimit"}, {197, "mmap"},       {199, "lseek"},     {200, "truncate"},
    {201, "ftruncate"},    {202, "sysctl"},    {230, "poll"},       {338, "stat"},      {339, "fstat"},
    {340, "lstat"},        {396, "read"},      {397, "write"},      {398, "open"},      {399, "close"},
    {463, "openat"},       {464, "openat"},    {465, "renameat"},   {466, "faccessat"}, {470, "fstatat"},
    {472, "unlinkat"},     {475, "mkdirat"},   {500, "getentropy"},
});

[[noreturn]] void refuse_call(const Process& process, std::uint64_t number, Address instruction, bool is_linux_style) {
    const std::string place = Locator(process.machine).locate(instruction).brief();
    if (is_linux_style) {
        throw Error(place, "this looks like a Linux system call, in a macOS program",
                    "put Darwin's number in x16, such as 1 for exit and 4 for write, and trap with `svc #0x80`");
    }
    throw ToolFailure(place, text("makes system call {}, which abide does not have", static_cast<std::int64_t>(number)),
                      "check the number in x16: `abide sdk --list` shows the calls that there are");
}

} // namespace

std::span<const SystemCallNumber> system_call_numbers() {
    return numbers;
}

std::string_view system_call_function(std::uint64_t number) {
    constexpr std::uint32_t unix_class = 0x200'0000; // Needed on x86-64, and ignored here.
    const auto* found =
        std::ranges::find(numbers, static_cast<std::uint32_t>(number) & ~unix_class, &SystemCallNumber::number);
    return found != numbers.end() ? found->function : "";
}

bool wraps_system_call(const Process& process) {
    const Export* function = process.stubs.entered_at(process.cpu().read_address(Register::pc) - instruction_size);
    return function != nullptr &&
           std::ranges::find(numbers, function->name(), &SystemCallNumber::function) != numbers.end();
}

void dispatch_system_call(Process& process) {
    constexpr std::uint64_t carry = 1U << 29;
    Cpu& cpu = process.cpu();
    const Address next = cpu.read_address(Register::pc);
    const Address instruction = next - instruction_size;
    const std::uint64_t number = cpu.read(Register::x16);
    const std::string_view function = system_call_function(number);
    if (function.empty()) {
        refuse_call(process, number, instruction, decode_at(process.memory(), instruction).immediate == 0);
    }
    process.in_system_call = true;
    const int error = process.carry_out(libsystem().function(function));
    process.in_system_call = false;
    if (cpu.read_address(Register::pc) != next || process.thread().progress.is_resumed) {
        return; // It is to be made again.
    }
    const bool failed = error != 0 && cpu.read(Register::x0) == ~std::uint64_t{0};
    if (failed) {
        cpu.write(Register::x0, static_cast<std::uint64_t>(darwin_errno(error)));
    }
    cpu.write(Register::x1, 0);
    cpu.write(Register::nzcv, failed ? cpu.read(Register::nzcv) | carry : cpu.read(Register::nzcv) & ~carry);
}

} // namespace abide::darwin
