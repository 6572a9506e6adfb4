#include "emulator/darwin/libsystem.hpp"

#include "emulator/darwin/libsystem/parts.hpp"

#include <algorithm>

namespace abide::darwin {

const LibSystem& libsystem() {
    static const LibSystem whole = [] {
        LibSystem library;
        for (const auto parts :
             {runtime_parts,   type_parts,       stdio_parts,  printf_parts,   scanf_parts,  string_parts,
              character_parts, allocation_parts, stdlib_parts, number_parts,   math_parts,   time_parts,
              jump_parts,      descriptor_parts, path_parts,   terminal_parts, option_parts, signal_parts,
              thread_parts,    lock_parts,       system_parts}) {
            std::ranges::move(parts(), std::back_inserter(library.parts));
        }
        for (const HeaderPart& part : library.parts) {
            for (const Export& item : part.exports) {
                (item.adapter != nullptr ? library.functions : library.variables).push_back(&item);
            }
        }
        return library;
    }();
    return whole;
}

const Export& LibSystem::function(std::string_view name) const {
    return **std::ranges::find(functions, name, &Export::name);
}

std::string_view declared_name(std::string_view declaration) {
    const std::string_view head = declaration.substr(0, declaration.find('('));
    return head.substr(head.find_last_of(" *") + 1);
}

} // namespace abide::darwin
