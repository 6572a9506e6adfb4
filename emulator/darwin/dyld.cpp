#include "emulator/darwin/dyld.hpp"

#include "emulator/darwin/library_search.hpp"
#include "emulator/loading.hpp"
#include "emulator/location.hpp"
#include "emulator/memory/code.hpp"
#include "loader/identify.hpp"
#include "loader/macho/exports.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

using macho::Bind;
using macho::MachImage;

struct OpenMachImage {
    OpenImage source;
    const MachImage* image;
};

OpenMachImage open_mach_image(const Path& path) {
    Descriptor descriptor = open_for_reading(path);
    auto file = std::make_unique<MappedFile>(descriptor.number(), path);
    if (target_of({file->bytes(), path}) != Target::macos) {
        throw Error(path, "not a Mach-O file", "build it for macOS on arm64");
    }
    auto image = std::make_unique<MachImage>(std::move(file));
    const MachImage* kept = image.get();
    return {{std::move(descriptor), std::move(image)}, kept};
}

Error loader_error(const std::string& subject, const std::string& cause, std::string advice) {
    return {subject, "the loader refused it: " + cause, std::move(advice)};
}

/// A Mac maps code read-only and slides it, so an address inside it cannot be right. This is `ldr x0, =label`.
[[noreturn]] void refuse_address_in_code(const Machine& machine, const Module& module, Address place,
                                         std::string target) {
    constexpr std::uint64_t reach = mebibyte;
    const Locator locator(machine);
    Address user = place;
    for (Address pc = place; pc > module.range().start && place - pc < reach && user == place;) {
        pc = pc.rounded_down(instruction_size) - instruction_size;
        const auto access = decode_at(machine.memory, pc).memory;
        user = access && access->base == Register::pc && pc.moved(access->offset) == place ? pc : place;
    }
    const Location location = locator.locate(user);
    target = target.empty() ? "label" : target;
    throw loader_error(
        location.line != 0 ? location.brief() : text("{} ({})", module.name(), location.brief()),
        text("the absolute address of {} lies in read-only code, where macOS cannot slide it", target),
        text("write `adrp x0, {0}@PAGE` and `add x0, x0, {0}@PAGEOFF` in place of `ldr x0, ={0}`, and keep "
             "tables of addresses in .data",
             target));
}

std::string name_in_source(const MachImage& image, Address address) {
    const Symbol* symbol = image.symbols().covering(address);
    return symbol == nullptr || symbol->address != address ? ""
                                                           : text("{}{}", symbol->is_bare ? "" : "_", symbol->name);
}

} // namespace

void Dyld::load_program() {
    const Path& path = guest_->options.program;
    auto [source, image] = open_mach_image(path);
    if (image->file().header().type != macho::FileType::executable) {
        throw Error(path, "a library, not an executable: it has no entry point", "run a program that uses it");
    }
    if (!image->linkage().main && !image->plan().entry) {
        image->file().reader().fail("it has no entry point");
    }
    require_execute_permission(path);
    const std::uint64_t own_size = pages_of({}, std::min(image->linkage().stack_size, largest_stack)).size();
    guest_->lay_out(own_size != 0 ? own_size : usual_stack_size(), false);
    // The slide is larger than the image, so that no unslid address is mapped.
    const Address base = base_of_program(image->plan(), guest_->layout, Target::macos);
    images_.push_back({image, &map_image(guest_->machine, std::move(source), base), std::filesystem::canonical(path)});
    stubs_->map();
    load_dependencies(images_.front());
    for (const LinkedImage* linked : bottom_up_) {
        link(*linked);
    }
}

const LinkedImage& Dyld::open(const std::string& name, const LinkedImage& user, bool may_load) {
    const std::size_t known = images_.size();
    try {
        // A bare name is looked for in the run paths too.
        Provider provider = provide(user, {name, true}, may_load);
        if (provider.image == nullptr && name.find('/') == std::string::npos) {
            provider = provide(user, {"@rpath/" + name, true}, may_load);
        }
        if (provider.image == nullptr || name.empty()) {
            throw Error(name, "image not found", "");
        }
        for (std::size_t index = known; index < bottom_up_.size(); ++index) {
            link(*bottom_up_[index]);
        }
        return *provider.image;
    } catch (const Error&) {
        bottom_up_.resize(known);
        for (; images_.size() > known; images_.pop_back()) {
            guest_->machine.memory.unmap(images_.back().module->range());
            guest_->machine.modules.unload(images_.back().module->range());
        }
        throw;
    }
}

Address Dyld::find(const LinkedImage& linked, std::string_view symbol, bool goes_down) const {
    std::vector<const LinkedImage*> queue{&linked};
    for (std::size_t next = 0; next < queue.size(); ++next) {
        if (const auto found = find_in({Provider::Kind::image, queue[next]}, symbol)) {
            return found->address;
        }
        for (const Provider& provider : queue[next]->providers) {
            if (goes_down && provider.image != nullptr && std::ranges::count(queue, provider.image) == 0) {
                queue.push_back(provider.image);
            }
        }
    }
    return {};
}

void Dyld::load_dependencies(LinkedImage& linked) {
    for (const macho::Dependency& dependency : linked.image->linkage().dependencies) {
        linked.providers.push_back(provide(linked, dependency));
    }
    bottom_up_.push_back(&linked);
}

Provider Dyld::provide(const LinkedImage& user, const macho::Dependency& dependency, bool may_load) {
    const std::string_view name = dependency.install_name;
    if (is_libsystem(name)) {
        return {Provider::Kind::libsystem};
    }
    const auto loaded = [&](const auto& matches) {
        const auto found = std::ranges::find_if(images_, matches);
        return found != images_.end() ? &*found : nullptr;
    };
    if (const LinkedImage* same =
            loaded([&](const LinkedImage& each) { return each.image->linkage().install_name == name; })) {
        return {Provider::Kind::image, same};
    }
    const std::vector<Path> places = places_of_library(name, user, guest_->options);
    for (const Path& place : places) {
        std::error_code absent;
        const Path real_path = std::filesystem::canonical(place, absent);
        if (absent) {
            continue;
        }
        if (const LinkedImage* same = loaded([&](const LinkedImage& each) { return each.real_path == real_path; })) {
            return {Provider::Kind::image, same};
        }
        if (!may_load) {
            continue;
        }
        auto [source, image] = open_mach_image(real_path);
        if (image->file().header().type == macho::FileType::executable) {
            throw loader_error(place, "it is not a library", "link it with -dynamiclib");
        }
        const Address base = guest_->machine.memory.find_free(image->plan().pages().size(), guest_->layout.mappings_top,
                                                              darwin_page_size);
        LinkedImage& added = images_.emplace_back(
            LinkedImage{image, &map_image(guest_->machine, std::move(source), base), real_path, &user});
        load_dependencies(added);
        return {Provider::Kind::image, &added};
    }
    if (dependency.may_be_absent || is_part_of_macos(name)) {
        return {dependency.may_be_absent ? Provider::Kind::absent : Provider::Kind::part_of_macos};
    }
    const std::vector<std::string> tried(places.begin(), places.end());
    throw loader_error(
        user.image->path(),
        text("it needs the library {}, {}", name,
             tried.empty() ? "and has no LC_RPATH to find it by" : "which is not at " + join(tried, " or ")),
        "put it there, or add its folder to DYLD_LIBRARY_PATH");
}

void Dyld::link(const LinkedImage& linked) {
    AddressSpace& memory = guest_->machine.memory;
    const Module& module = *linked.module;
    const auto is_writable = [&](Address place) {
        return memory.accessible(module.slid(place), sizeof(Address), Access::write) == sizeof(Address);
    };
    const macho::Fixups fixups = read_fixups(linked.image->file());
    for (const auto& [place, target] : fixups.rebases) {
        if (!is_writable(place)) {
            refuse_address_in_code(guest_->machine, module, module.slid(place), name_in_source(*linked.image, target));
        }
        memory.write(module.slid(place), module.slid(target));
    }
    for (const Bind& bind : fixups.binds) {
        if (!is_writable(bind.place)) {
            refuse_address_in_code(guest_->machine, module, module.slid(bind.place), std::string(bind.symbol));
        }
        // A weak bind that finds nothing leaves what an earlier fixup put there.
        if (const Address address = resolve(linked, bind);
            address || bind.may_be_absent || bind.library != Bind::weak_definition) {
            memory.write(module.slid(bind.place), address + bind.addend);
        }
    }
    for (const AddressRange range : linked.image->linkage().read_only_after_fixups) {
        if (memory.is_mapped(module.slid(range))) {
            memory.protect(module.slid(range), {.read = true});
        }
    }
}

Address Dyld::resolve(const LinkedImage& user, const Bind& bind) {
    Provider provider{Provider::Kind::image, bind.library == Bind::executable ? &program() : &user};
    std::string_view library = "any image";
    if (bind.library > std::ssize(user.providers) || bind.library < Bind::weak_definition) {
        user.image->file().reader().fail(text("{} is bound to a library that it does not name", bind.symbol));
    } else if (bind.library > 0) {
        provider = user.providers[static_cast<std::size_t>(bind.library - 1)];
        library = user.image->linkage().dependencies[static_cast<std::size_t>(bind.library - 1)].install_name;
    }
    const bool searches_all = bind.library <= Bind::any_image;
    if (const auto found = searches_all ? find_anywhere(bind.symbol, bind.library == Bind::weak_definition)
                                        : find_in(provider, bind.symbol)) {
        return found->address;
    }
    if (bind.may_be_absent || bind.library == Bind::weak_definition || provider.kind == Provider::Kind::absent) {
        return {};
    }
    if (provider.kind == Provider::Kind::part_of_macos) {
        return stubs_->stand_in_for({bind.symbol, library});
    }
    if (provider.kind == Provider::Kind::libsystem || searches_all) {
        return stubs_->stand_in_for({bind.symbol});
    }
    throw loader_error(user.image->path(), text("it imports {}, which {} does not define", bind.symbol, library),
                       "use the version of the library that it was linked against");
}

std::optional<Dyld::Definition> Dyld::find_in(const Provider& provider, std::string_view symbol, unsigned depth) const {
    constexpr unsigned longest_chain = 4; // Libraries may pass each other's symbols on in a circle.
    if (provider.kind == Provider::Kind::libsystem) {
        const Address address = symbol.starts_with('_') ? stubs_->address_of(symbol.substr(1)) : Address{};
        return address ? std::optional(Definition{address}) : std::nullopt;
    }
    if (provider.image == nullptr || depth > longest_chain) {
        return std::nullopt;
    }
    const LinkedImage& linked = *provider.image;
    if (const auto found = find_export(linked.image->file(), symbol)) {
        if (found->library == 0) {
            return Definition{found->is_absolute ? found->address : linked.module->slid(found->address),
                              found->is_weak};
        }
        return found->library <= linked.providers.size()
                   ? find_in(linked.providers[found->library - 1], found->symbol, depth + 1)
                   : std::nullopt;
    }
    for (std::size_t index = 0; index < linked.providers.size(); ++index) {
        if (linked.image->linkage().dependencies[index].is_passed_on) {
            if (const auto found = find_in(linked.providers[index], symbol, depth + 1)) {
                return found;
            }
        }
    }
    return std::nullopt;
}

std::optional<Dyld::Definition> Dyld::find_anywhere(std::string_view symbol, bool strong_first) const {
    std::optional<Definition> first;
    for (const LinkedImage& linked : images_) {
        const auto found = find_in({Provider::Kind::image, &linked}, symbol);
        if (found && !(strong_first && found->is_weak)) {
            return found;
        }
        first = first ? first : found;
    }
    return first ? first : find_in({Provider::Kind::libsystem}, symbol);
}

const LinkedImage* Dyld::image_at(Address address) const {
    const auto found = std::ranges::find(images_, guest_->machine.modules.at(address), &LinkedImage::module);
    return found != images_.end() ? &*found : nullptr;
}

std::vector<Address> Dyld::functions_in(std::initializer_list<macho::SectionType> types, std::size_t known) const {
    const AddressSpace& memory = guest_->machine.memory;
    std::vector<Address> functions;
    for (const LinkedImage* linked : std::span(bottom_up_).subspan(known)) {
        const Address base = linked->module->slid(linked->image->file().base());
        for (const macho::Section& section : linked->image->file().sections()) {
            const bool has_offsets = section.type() == macho::SectionType::initializer_offsets;
            const std::uint64_t size = std::ranges::find(types, section.type()) != types.end() ? section.size : 0;
            for (std::uint64_t offset = 0; offset < size; offset += has_offsets ? 4 : 8) {
                const Address entry = linked->module->slid(Address{section.address + offset});
                functions.push_back(has_offsets ? base + memory.read<std::uint32_t>(entry)
                                                : memory.read<Address>(entry));
            }
        }
    }
    return functions;
}

std::vector<Address> Dyld::initializers(std::size_t known) const {
    return functions_in({macho::SectionType::initializer_pointers, macho::SectionType::initializer_offsets}, known);
}

std::vector<Address> Dyld::terminators() const {
    return functions_in({macho::SectionType::terminator_pointers}, 0);
}

} // namespace abide::darwin
