#include "harness/instruments/instruments.hpp"

#include "harness/toolchain.hpp"
#include "loader/identify.hpp"
#include "support/subprocess.hpp"

#include <sys/wait.h>

#include "emulator/linux/sysroot.hpp"
#include <algorithm>

namespace abide {
namespace {

std::string find_debugger(bool is_for_macos) {
    Words names = is_for_macos ? Words{} : Words{"gdb-multiarch", "aarch64-linux-gnu-gdb"};
    names.emplace_back("lldb");
    for (int version = 30; version >= 14; --version) {
        names.push_back(text("lldb-{}", version));
    }
    const auto found =
        std::ranges::find_if(names, [](const std::string& name) { return find_on_path(name).has_value(); });
    if (found == names.end()) {
        throw Error(
            names.front(), "not found, and --debug needs it",
            text("install it (Debian: {}), or name one with --debugger", is_for_macos ? "lldb-19" : "gdb-multiarch"));
    }
    return *found;
}

} // namespace

void Instruments::attach_to(ProcessEvents& events, const std::string& first_stop) {
    if (!options_.debugs() && !options_.on_step && !options_.counts) {
        return;
    }
    events.make_steppers = [this, first_stop](Guest& guest) {
        std::vector<Stepper*> steppers;
        if (options_.on_step || options_.counts) {
            steppers.push_back(&steps_.emplace(guest, options_.trace_scope, options_.on_step,
                                               options_.counts ? &statistics_ : nullptr));
        }
        if (options_.debugs() && !connection_) {
            // A socket in a folder of its own, which no other user can reach.
            const std::string place =
                options_.debug_place ? *options_.debug_place : (folder_.emplace().path() / "debug").native();
            steppers.push_back(&stub_.emplace(guest, connection_.emplace(place)));
            options_.starts_debugger ? start_debugger(guest.options, first_stop)
                                     : options_.on_listening(connection_->place());
        }
        return steppers;
    };
}

void Instruments::start_debugger(const ProcessOptions& process, const std::string& first_stop) {
    const Path& program = process.program;
    const auto image = load_image(program);
    const bool is_for_macos = target_of({MappedFile(program).bytes(), program}) == Target::macos;
    const bool has_first_stop = std::ranges::count(image->symbols().all(), first_stop, &Symbol::name) != 0;
    const std::string place = connection_ ? connection_->place() : "";
    const std::string name = options_.debugger ? *options_.debugger : find_debugger(is_for_macos);
    const Path sysroot =
        is_for_macos ? "" : linux_os::Sysroot(process.sysroot, image->plan().interpreter, program).folder();
    Words command{name};
    if (Path(name).filename().native().find("lldb") != std::string::npos) {
        if (!sysroot.empty()) {
            command = command + Words{"-o", text("target modules search-paths add / '{}/'", sysroot)};
        }
        command =
            command +
            Words{"-o", text("process connect --plugin gdb-remote {}://{}",
                             place.find('/') != std::string::npos ? "unix-connect" : "connect", place)} +
            (has_first_stop ? Words{"-o", "breakpoint set --one-shot true --skip-prologue false --name " + first_stop,
                                    "-o", "continue"}
                            : Words{});
    } else {
        Words folders{"."};
        std::ranges::transform(process.libraries, std::back_inserter(folders), &Path::parent_path);
        command = command +
                  Words{"-q",
                        "-ex",
                        "set sysroot " + (sysroot.empty() ? "/" : sysroot.native()),
                        "-ex",
                        "set solib-search-path " + join(folders, ":"),
                        "-ex",
                        "target remote " + place} +
                  (has_first_stop ? Words{"-ex", "tbreak *" + first_stop, "-ex", "continue"} : Words{});
    }
    debugger_process_ = start_command(command + Words{std::filesystem::absolute(program)});
    if (connection_) {
        connection_->give_up_with(debugger_process_);
    }
    std::signal(SIGINT, SIG_IGN); // The terminal sends Ctrl-C to both, and it is meant for the debugger.
}

void Instruments::show_in_debugger(const std::string& finding) {
    if (stub_) {
        stub_->stop_with(finding);
    }
}

void Instruments::forget_debugger() {
    debugger_process_ = 0;
    wait_for_debugger();
}

void Instruments::wait_for_debugger() {
    if (connection_) {
        connection_->close();
    }
    while (debugger_process_ != 0 && waitpid(debugger_process_, nullptr, 0) < 0 && errno == EINTR) {
    }
    debugger_process_ = 0;
}

} // namespace abide
