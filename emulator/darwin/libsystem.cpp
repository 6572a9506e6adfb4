#include "emulator/darwin/libsystem.hpp"

#include "emulator/darwin/libsystem/parts.hpp"

#include <algorithm>

namespace abide::darwin {

const LibSystem& libsystem() {
    static const LibSystem whole = [] {
        LibSystem library;
        for (const auto parts : {runtime_parts,
                                 type_parts,
                                 stdio_parts,
                                 printf_parts,
                                 scanf_parts,
                                 string_parts,
                                 character_parts,
                                 allocation_parts,
                                 stdlib_parts,
                                 number_parts,
                                 math_parts,
                                 time_parts,
                                 jump_parts,
                                 descriptor_parts,
                                 path_parts,
                                 terminal_parts,
                                 option_parts,
                                 signal_parts,
                                 thread_parts,
                                 lock_parts,
                                 system_parts,
                                 unwinding_parts,
                                 dynamic_loading_parts,
                                 process_parts,
                                 kqueue_parts,
                                 socket_parts,
                                 host_name_parts,
                                 dispatch_parts,
                                 wide_string_parts,
                                 identity_parts,
                                 machine_fact_parts,
                                 mapping_parts,
                                 file_copy_parts}) {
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

Parts unconfined(Parts parts) {
    for (HeaderPart& part : parts) {
        std::ranges::transform(part.exports, part.exports.begin(), &Export::unconfined);
    }
    return parts;
}

std::vector<Export> returning_errno(std::vector<Export> functions) {
    std::ranges::transform(functions, functions.begin(), &Export::returning_errno);
    return functions;
}

const Export& LibSystem::function(std::string_view name) const {
    return **std::ranges::find(functions, name, &Export::name);
}

std::string_view declared_name(std::string_view declaration) {
    const std::string_view head = declaration.substr(0, declaration.find('('));
    return head.substr(head.find_last_of(" *") + 1);
}

} // namespace abide::darwin
