// Terminals.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include <algorithm>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

constexpr std::array input_modes{
    ABIDE_CONSTANT(IGNBRK, 1),   ABIDE_CONSTANT(BRKINT, 2),    ABIDE_CONSTANT(IGNPAR, 4),
    ABIDE_CONSTANT(PARMRK, 8),   ABIDE_CONSTANT(INPCK, 0x10),  ABIDE_CONSTANT(ISTRIP, 0x20),
    ABIDE_CONSTANT(INLCR, 0x40), ABIDE_CONSTANT(IGNCR, 0x80),  ABIDE_CONSTANT(ICRNL, 0x100),
    ABIDE_CONSTANT(IXON, 0x200), ABIDE_CONSTANT(IXOFF, 0x400), ABIDE_CONSTANT(IXANY, 0x800)};
constexpr std::array output_modes{ABIDE_CONSTANT(OPOST, 1), ABIDE_CONSTANT(ONLCR, 2), ABIDE_CONSTANT(OCRNL, 0x10)};
constexpr std::array line_modes{ABIDE_CONSTANT(CS8, 0x300), ABIDE_CONSTANT(CSIZE, 0x300), ABIDE_CONSTANT(CREAD, 0x800),
                                ABIDE_CONSTANT(PARENB, 0x1000)};
constexpr std::array local_modes{
    ABIDE_CONSTANT(ECHOKE, 1),  ABIDE_CONSTANT(ECHOE, 2),      ABIDE_CONSTANT(ECHOK, 4),
    ABIDE_CONSTANT(ECHO, 8),    ABIDE_CONSTANT(ECHONL, 0x10),  ABIDE_CONSTANT(ECHOCTL, 0x40),
    ABIDE_CONSTANT(ISIG, 0x80), ABIDE_CONSTANT(ICANON, 0x100), ABIDE_CONSTANT(IEXTEN, 0x400)};
constexpr std::array special_keys{ABIDE_CONSTANT(VEOF, 0),    ABIDE_CONSTANT(VEOL, 1),   ABIDE_CONSTANT(VERASE, 3),
                                  ABIDE_CONSTANT(VWERASE, 4), ABIDE_CONSTANT(VKILL, 5),  ABIDE_CONSTANT(VREPRINT, 6),
                                  ABIDE_CONSTANT(VINTR, 8),   ABIDE_CONSTANT(VQUIT, 9),  ABIDE_CONSTANT(VSUSP, 10),
                                  ABIDE_CONSTANT(VSTART, 12), ABIDE_CONSTANT(VSTOP, 13), ABIDE_CONSTANT(VLNEXT, 14),
                                  ABIDE_CONSTANT(VMIN, 16),   ABIDE_CONSTANT(VTIME, 17)};
constexpr std::array change_moments{ABIDE_CONSTANT(TCSANOW, 0), ABIDE_CONSTANT(TCSADRAIN, 1),
                                    ABIDE_CONSTANT(TCSAFLUSH, 2)};
constexpr std::array queues{ABIDE_CONSTANT(TCIFLUSH, 1), ABIDE_CONSTANT(TCOFLUSH, 2), ABIDE_CONSTANT(TCIOFLUSH, 3)};
/// Darwin's number holds the size of what the argument points to, and whether that is read or written.
#define ABIDE_REQUEST(name, darwin)                                                                                    \
    Constant {                                                                                                         \
        #name, static_cast<int>(darwin), name                                                                          \
    }
constexpr std::array device_requests{ABIDE_REQUEST(TIOCGWINSZ, 0x4008'7468), ABIDE_REQUEST(FIONREAD, 0x4004'667f),
                                     ABIDE_REQUEST(FIONBIO, 0x8004'667e),    ABIDE_REQUEST(FIOCLEX, 0x2000'6601),
                                     ABIDE_REQUEST(FIONCLEX, 0x2000'6602),   ABIDE_REQUEST(TIOCSWINSZ, 0x8008'7467),
                                     ABIDE_REQUEST(TIOCGPGRP, 0x4004'7477),  ABIDE_REQUEST(TIOCSPGRP, 0x8004'7476),
                                     ABIDE_REQUEST(TIOCSCTTY, 0x2000'7461),  ABIDE_REQUEST(TIOCNOTTY, 0x2000'7471)};

constexpr std::uint8_t key_is_off = 0xff; ///< On the host it is 0.
constexpr std::uint64_t line_speed = 38400;

struct Settings {
    std::array<std::uint64_t, 4> modes;
    std::array<std::uint8_t, 20> keys;
    std::array<std::uint64_t, 2> speeds;
};

constexpr std::array<std::pair<tcflag_t termios::*, Constants>, 4> mode_fields{{{&termios::c_iflag, input_modes},
                                                                                {&termios::c_oflag, output_modes},
                                                                                {&termios::c_cflag, line_modes},
                                                                                {&termios::c_lflag, local_modes}}};

bool is_count(const Constant& key) {
    return key.host == VMIN || key.host == VTIME;
}

int get_settings(Fd terminal, Settings* settings) {
    termios host{};
    succeeded(tcgetattr(terminal, &host));
    *settings = {.speeds = {line_speed, line_speed}};
    for (std::size_t index = 0; index < mode_fields.size(); ++index) {
        const auto& [field, table] = mode_fields.at(index);
        settings->modes.at(index) = static_cast<unsigned>(flags_to_darwin(table, static_cast<int>(host.*field)));
    }
    settings->keys.fill(key_is_off);
    for (const Constant& key : special_keys) {
        const cc_t value = host.c_cc[key.host];
        settings->keys.at(static_cast<std::size_t>(key.darwin)) = value != 0 || is_count(key) ? value : key_is_off;
    }
    return 0;
}

/// What the tables lack stays as it is.
int set_settings(AddressSpace& memory, Fd terminal, int moment, Address place) {
    const auto settings = memory.read<Settings>(place);
    termios host{};
    succeeded(tcgetattr(terminal, &host));
    for (std::size_t index = 0; index < mode_fields.size(); ++index) {
        const auto& [field, table] = mode_fields.at(index);
        host.*field &= ~static_cast<tcflag_t>(flags_to_host(table, ~0));
        host.*field |= static_cast<tcflag_t>(flags_to_host(table, static_cast<int>(settings.modes.at(index))));
    }
    for (const Constant& key : special_keys) {
        const cc_t value = settings.keys.at(static_cast<std::size_t>(key.darwin));
        host.c_cc[key.host] = value != key_is_off || is_count(key) ? value : 0;
    }
    return tcsetattr(terminal, host_value(change_moments, moment), &host);
}

int control_device(Process& process, Fd device, int request, Variadics rest) {
    constexpr int start_output = 0x2000'746e;
    constexpr int get_attributes = 0x4048'7413;
    if (request == start_output) { // A line editor restarts output that nothing has stopped.
        return isatty(device) != 0 ? 0 : -1;
    }
    if (request == get_attributes) {
        return get_settings(device,
                            reinterpret_cast<Settings*>(output(process.memory(), rest.address(0), sizeof(Settings))));
    }
    const std::optional<int> known = to_host(device_requests, request);
    if (!known) {
        process.note_unsupported(text("ioctl request {:#x}", static_cast<unsigned>(request)));
        fail_with(ENOTTY);
    }
    const bool only_reads = (request & 0x4000'0000) != 0;
    if (process.options.confined && !only_reads) {
        fail_with(EACCES);
    }
    const std::uint64_t size = static_cast<unsigned>(request) >> 16 & 0x1fff;
    const Address place = size != 0 ? rest.address(0) : Address{};
    const char* argument = only_reads ? output(process.memory(), place, size) : input(process.memory(), place, size);
    return ioctl(device, static_cast<unsigned>(*known), size != 0 ? argument : nullptr);
}

} // namespace

Parts terminal_parts() {
    return {
        {"termios.h",
         R"(#define NCCS 20
typedef unsigned long tcflag_t, speed_t;
typedef unsigned char cc_t;
struct termios { tcflag_t c_iflag, c_oflag, c_cflag, c_lflag; cc_t c_cc[NCCS]; speed_t c_ispeed, c_ospeed; };
)",
         {input_modes, output_modes, line_modes, local_modes, special_keys, change_moments, queues},
         {
             function("int tcgetattr(int, struct termios *)", get_settings),
             function("int tcsetattr(int, int, const struct termios *)", set_settings).unconfined(),
             function("int tcflush(int, int)",
                      [](Fd terminal, int queue) { return tcflush(terminal, host_value(queues, queue)); })
                 .unconfined(),
             function("speed_t cfgetospeed(const struct termios *)",
                      [](AddressSpace& memory, Address place) { return memory.read<Settings>(place).speeds[1]; }),
         }},
        {"stdlib.h",
         "",
         {},
         {
             function("int posix_openpt(int)", [](int flags) { return posix_openpt(host_open_flags(flags)); })
                 .unconfined(),
             function("int grantpt(int)", [](Fd terminal) { return grantpt(terminal); }).unconfined(),
             function("int unlockpt(int)", [](Fd terminal) { return unlockpt(terminal); }).unconfined(),
             function("int ptsname_r(int, char *, size_t)",
                      [](AddressSpace& memory, Fd terminal, Address buffer, std::size_t size) {
                          return ptsname_r(terminal, output(memory, buffer, size), size) == 0 ? 0 : -1;
                      })
                 .unconfined(),
         }},
        {"unistd.h",
         "",
         {},
         {
             function("pid_t tcgetpgrp(int)", [](Fd terminal) { return tcgetpgrp(terminal); }).unconfined(),
             function("int tcsetpgrp(int, pid_t)", [](Fd terminal, pid_t group) { return tcsetpgrp(terminal, group); })
                 .unconfined(),
         }},
        {"sys/ioctl.h",
         "struct winsize { unsigned short ws_row, ws_col, ws_xpixel, ws_ypixel; };\n",
         {device_requests},
         {
             function("int ioctl(int, unsigned long, ...)", control_device),
         }},
        {"unistd.h", "", {}, {function("int isatty(int)", [](Fd descriptor) {
                                  return isatty(descriptor);
                              }).failing_with(0)}}};
}

} // namespace abide::darwin
