#include "abi_checks/static/view_namer.hpp"

#include "emulator/a64/disassembler.hpp"

namespace abide {
namespace {

/// In an object, a branch to a symbol holds no distance yet, and the symbol's name says more.
std::string instruction_text(const CodeView& view, Address pc) {
    const auto word = static_cast<std::uint32_t>(view.number_at(pc, instruction_size).value_or(0));
    std::string plain = disassemble(word, pc);
    const std::optional<Address> target = view.named_target(pc);
    const Import* import = target ? view.import_at(*target) : nullptr;
    const Symbol* symbol = target ? view.symbols.at(*target) : nullptr;
    if (import == nullptr && symbol == nullptr) {
        return plain;
    }
    return text("{}{}", plain.substr(0, plain.rfind('#')), import != nullptr ? import->name : symbol->name);
}

Location locate_in(const Routines& routines, Address address) {
    const CodeView& view = routines.view();
    Location location{.address = address, .unslid = address};
    const CodeFile* file = view.file_at(address);
    if (file == nullptr) {
        const Import* import = view.import_at(address);
        location.function = import != nullptr ? demangled(import->name) : "a routine that it reaches through a pointer";
        return location;
    }
    location.image = Path(file->name).filename();
    const PlacedBytes code = view.code_around(address);
    for (Address pc = std::max(code.address, address - 3 * instruction_size);
         pc <= address + 2 * instruction_size && pc + instruction_size <= code.address + code.bytes.size();
         pc = pc + instruction_size) {
        location.surroundings.push_back({pc, instruction_text(view, pc)});
        location.instruction = pc == address ? location.surroundings.back().instruction : location.instruction;
    }
    if (const Symbol* symbol = routine_symbol_at(routines, address)) {
        location.function = demangled(symbol->name);
        location.offset = address - symbol->address;
    }
    const GoTable* go = routines.go_table_for(address);
    if (const auto source = go != nullptr ? go->line_at(address) : file->debug_info().line_at(address)) {
        const Path folder = current_folder();
        location.source_path = folder / source->file;
        const bool is_named_from_here = location.source_path.native().starts_with((folder / "").native());
        location.file = (is_named_from_here ? location.source_path.lexically_relative(folder) : location.source_path)
                            .lexically_normal();
        location.line = source->line;
    }
    return location;
}

} // namespace

const Symbol* routine_symbol_at(const Routines& routines, Address address) {
    if (const GoTable* go = routines.go_table_for(address)) {
        return go->function_at(address);
    }
    const Routine* routine = routines.at(routines.between_entries(address).start);
    const Symbol* symbol = routine != nullptr ? routine->symbol : routines.view().symbols.covering(address);
    return symbol != nullptr && symbol->may_cover(address) ? symbol : nullptr;
}

Namer namer_for(const Routines& routines) {
    return {[&routines](Address address) { return locate_in(routines, address); },
            [&routines](Address address) { return routines.between_entries(address).start; },
            &routines.policy().platform};
}

} // namespace abide
