// dlopen and its kin, and what a program can ask of dyld. No image is ever unloaded.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/library_search.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/location.hpp"

namespace abide::darwin {
namespace {

// A handle is one of these, or the address of an image's header.
constexpr auto next_images = static_cast<Word>(-1);
constexpr auto all_images = static_cast<Word>(-2);
constexpr auto own_and_next_images = static_cast<Word>(-3);
constexpr auto main_image = static_cast<Word>(-5);
constexpr int only_if_loaded = 0x10;

Address header_of(const LinkedImage& linked) {
    return linked.module->slid(linked.image->file().base());
}

const LinkedImage& calling_image(Process& process) {
    const LinkedImage* caller = process.dyld.image_at(process.cpu().read_address(Register::lr));
    return caller != nullptr ? *caller : process.dyld.program();
}

Task open_library(Process& process, Address name, int mode) {
    const std::string path = name ? process.memory().c_string(name) : "";
    Word handle = all_images;
    const std::size_t known = process.dyld.images().size();
    try {
        if (is_libsystem(path) || Path(path).filename().native().starts_with("libSystem.")) {
            handle = process.stubs.address_of("start").value;
        } else if (name) {
            handle = header_of(process.dyld.open(path, calling_image(process), (mode & only_if_loaded) == 0)).value;
        }
    } catch (const Error& error) {
        process.pthread().loader_complaint = text("dlopen({}): {}", path, error.what());
        handle = 0;
    }
    const std::vector<Address> initializers = process.dyld.initializers(known);
    for (const Address initializer : initializers) {
        co_await GuestCall(process, initializer, Word{0}, Word{0},
                           process.memory().read<Address>(process.stubs.address_of("environ")));
    }
    give(process, handle);
}

Address find_symbol(Process& process, Word handle, const char* name) {
    const Dyld& dyld = process.dyld;
    const std::string symbol = text("_{}", name);
    const LinkedImage* caller = &calling_image(process);
    Address found;
    if (handle == all_images || handle == next_images || handle == own_and_next_images) {
        bool has_begun = handle == all_images;
        for (const LinkedImage& linked : dyld.images()) {
            if (!found && (has_begun || (&linked == caller && handle == own_and_next_images))) {
                found = dyld.find(linked, symbol, false);
            }
            has_begun |= &linked == caller;
        }
    } else if (const LinkedImage* linked = handle == main_image ? &dyld.program() : dyld.image_at({handle})) {
        found = dyld.find(*linked, symbol, handle != main_image);
    }
    found = found || handle == main_image ? found : process.stubs.address_of(name);
    if (!found) {
        process.pthread().loader_complaint = text("dlsym({:#x}, {}): symbol not found", handle, name);
    }
    return found;
}

Address take_complaint(Process& process) {
    const std::string complaint = std::exchange(process.pthread().loader_complaint, {});
    return complaint.empty() ? Address{} : process.constant(complaint);
}

int describe_address(Process& process, Address address, std::array<Address, 4>* details) {
    const Module* module = process.machine.modules.at(address);
    if (module == nullptr) {
        return 0;
    }
    const LinkedImage* linked = process.dyld.image_at(address);
    const Symbol* symbol = module->image->symbols().covering(module->unslid(address));
    *details = {process.constant(linked != nullptr ? linked->real_path : module->image->path()), module->range().start,
                symbol != nullptr ? process.constant(std::string(symbol->name)) : Address{},
                symbol != nullptr ? module->slid(symbol->address) : Address{}};
    return 1;
}

template <Address (*Describe)(Process&, const LinkedImage&)>
Address of_numbered_image(Process& process, std::uint32_t index) {
    return index < process.dyld.images().size() ? Describe(process, process.dyld.images()[index]) : Address{};
}

int tell_executable(Process& process, Address buffer, std::uint32_t* size) {
    const std::string path = process.options.is_repeatable ? "/program" : process.dyld.program().real_path.native();
    if (path.size() >= *size) {
        *size = static_cast<std::uint32_t>(path.size() + 1);
        return -1;
    }
    put_string(process.memory(), buffer, path);
    return 0;
}

Address name_of_image(Process& process, const LinkedImage& linked) {
    return process.constant(linked.real_path);
}
Address header_of_image(Process& /*process*/, const LinkedImage& linked) {
    return header_of(linked);
}
Address slide_of_image(Process& /*process*/, const LinkedImage& linked) {
    return {linked.module->slide};
}

} // namespace

Parts dynamic_loading_parts() {
    return {
        {"dlfcn.h",
         R"(#define RTLD_LAZY 1
#define RTLD_NOW 2
#define RTLD_LOCAL 4
#define RTLD_GLOBAL 8
#define RTLD_NOLOAD 0x10
#define RTLD_NODELETE 0x80
#define RTLD_NEXT ((void *)-1)
#define RTLD_DEFAULT ((void *)-2)
#define RTLD_SELF ((void *)-3)
#define RTLD_MAIN_ONLY ((void *)-5)
typedef struct { const char *dli_fname; void *dli_fbase; const char *dli_sname; void *dli_saddr; } Dl_info;
)",
         {},
         {
             function("void *dlopen(const char *, int)", open_library).failing_with(0).unconfined(),
             function("void *dlsym(void *, const char *)", find_symbol).unconfined(),
             function("int dlclose(void *)", [] { return 0; }),
             function("char *dlerror(void)", take_complaint),
             function("int dladdr(const void *, Dl_info *)", describe_address).failing_with(0).unconfined(),
         }},
        {"mach-o/dyld.h",
         "struct mach_header;\n",
         {},
         {
             function("uint32_t _dyld_image_count(void)",
                      [](Process& process) { return process.dyld.images().size(); }),
             function("const char *_dyld_get_image_name(uint32_t)", of_numbered_image<name_of_image>).unconfined(),
             function("const struct mach_header *_dyld_get_image_header(uint32_t)", of_numbered_image<header_of_image>),
             function("intptr_t _dyld_get_image_vmaddr_slide(uint32_t)", of_numbered_image<slide_of_image>),
             function("int _dyld_shared_cache_contains_path(const char *)",
                      [](const char* path) { return is_libsystem(path); }),
             function("int _NSGetExecutablePath(char *, uint32_t *)", tell_executable),
         }}};
}

} // namespace abide::darwin
