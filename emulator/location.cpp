#include "emulator/location.hpp"

#include "emulator/a64/disassembler.hpp"

namespace abide {
namespace {

std::vector<DisassembledLine> disassemble_around(const AddressSpace& memory, Address address) {
    constexpr std::int64_t before = 3;
    constexpr std::int64_t after = 2;
    std::vector<DisassembledLine> lines;
    for (std::int64_t step = -before; step <= after; ++step) {
        const Address at = address.moved(step * static_cast<std::int64_t>(instruction_size));
        if (memory.accessible(at, instruction_size, Access::execute) == instruction_size) {
            lines.push_back({at, disassemble(memory.read<std::uint32_t>(at), at)});
        }
    }
    return lines;
}

} // namespace

std::string Location::brief() const {
    if (line != 0) {
        return text("{}:{}", file, line);
    }
    if (!function.empty()) {
        return text("{}+{:#x}", function, offset);
    }
    return image.empty() ? text("{}", address) : text("{}+{}", image, unslid);
}

const Symbol* Locator::routine_at(Address address) const {
    const Module* module = machine_->modules.at(address);
    if (module == nullptr) {
        return nullptr;
    }
    const Address linked = module->unslid(address);
    if (const GoTable* go = module->go_table_for(address)) {
        return go->function_at(linked);
    }
    const UnitRange* unit = module->image->debug_info().unit_at(linked);
    const Symbol* nearest_label = nullptr;
    const auto below = module->image->symbols().up_to(linked);
    for (auto symbol = below.rbegin(); symbol != below.rend(); ++symbol) {
        if (!symbol->may_cover(linked) || (unit != nullptr && symbol->address < unit->range.start)) {
            break;
        }
        if (symbol->typed_function || symbol->visibility != Visibility::local ||
            call_targets_.contains(module->slid(symbol->address).value)) {
            return &*symbol;
        }
        nearest_label = nearest_label != nullptr ? nearest_label : &*symbol;
    }
    return nearest_label;
}

Location Locator::locate(Address address) const {
    Location location{
        .address = address, .unslid = address, .surroundings = disassemble_around(machine_->memory, address)};
    for (const DisassembledLine& line : location.surroundings) {
        if (line.address == address) {
            location.instruction = line.instruction;
        }
    }
    const Module* module = machine_->modules.at(address);
    if (module == nullptr) {
        return location;
    }
    location.image = module->name();
    location.unslid = module->unslid(address);
    if (const Symbol* symbol = routine_at(address)) {
        location.function = demangled(symbol->name);
        location.offset = location.unslid - symbol->address;
    }
    const GoTable* go = module->go_table_for(address);
    if (const auto source =
            go != nullptr ? go->line_at(location.unslid) : module->image->debug_info().line_at(location.unslid)) {
        location.source_path = start_folder_ / source->file;
        const Path file = location.source_path.lexically_normal();
        // Before it is normalised, the path still shows a file that the user named as ../sum.s.
        const Path relative = location.source_path.lexically_relative(start_folder_);
        const bool named_from_here = location.source_path.native().starts_with((start_folder_ / "").native());
        location.file = named_from_here ? relative.lexically_normal() : file;
        location.line = source->line;
    }
    return location;
}

std::string Locator::describe_memory(Address address) const {
    const Mapping* mapping = machine_->memory.find(address);
    if (mapping == nullptr) {
        return "not mapped";
    }
    std::string kind = "inaccessible memory";
    if (mapping->permissions.write) {
        kind = "writable data";
    } else if (mapping->permissions.execute) {
        kind = "read-only code or data";
    } else if (mapping->permissions.read) {
        kind = "read-only data";
    }
    if (const Module* module = machine_->modules.at(address)) {
        const Address linked = module->unslid(address);
        const Symbol* symbol = module->image->symbols().covering(linked);
        if (symbol == nullptr) {
            return text("in {} of {}", kind, module->name());
        }
        return text("{}+{:#x}, in {} of {}", demangled(symbol->name), linked - symbol->address, kind, module->name());
    }
    if (mapping->name.starts_with('[')) {
        return text("in the {}", mapping->name.substr(1, mapping->name.size() - 2));
    }
    return mapping->name.empty() ? text("in {}", kind) : text("in {} mapped from {}", kind, mapping->name);
}

} // namespace abide
