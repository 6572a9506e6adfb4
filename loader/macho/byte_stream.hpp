#pragma once

#include "loader/byte_stream.hpp"
#include "loader/macho/macho_file.hpp"

namespace abide::macho {

/// Reads one of the compressed tables of __LINKEDIT.
inline ByteStream stream_of(const MachFile& file, Extent extent, std::string_view part) {
    return {file.contents(extent, part), file.reader().file(), part};
}

} // namespace abide::macho
