#pragma once

#include "loader/macho/macho_file.hpp"

namespace abide::macho {

struct Export {
    Address address;
    bool is_absolute = false;
    bool is_weak = false;
    std::uint64_t library = 0; ///< If not 0, the symbol is passed on from that library, where it is named `symbol`.
    std::string_view symbol;
};

/// Looks a symbol up in the image's export trie.
std::optional<Export> find_export(const MachFile& file, std::string_view symbol);

} // namespace abide::macho
