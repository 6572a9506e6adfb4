#include "loader/macho/fixups.hpp"

#include "loader/macho/byte_stream.hpp"
#include <algorithm>

namespace abide::macho {
namespace {

constexpr std::uint64_t pointer_size = 8;

/// A place in a segment, as the tables give it.
class Cursor {
public:
    Cursor(const MachFile& file, Fixups& fixups) : file_(&file), fixups_(&fixups) {}

    void move_to(std::uint64_t segment, std::uint64_t offset) {
        segment_ = segment;
        offset_ = offset;
    }
    void advance(std::uint64_t bytes) { offset_ += bytes; }

    [[nodiscard]] std::uint64_t stored() const {
        return file_->reader().read<std::uint64_t>(FileOffset{segment().file_offset + offset_}, "a pointer");
    }
    void rebase(Address target) { fixups_->rebases.push_back({{segment().address + offset_}, target}); }
    void bind(Bind bind) {
        bind.place = {segment().address + offset_};
        fixups_->binds.push_back(bind);
    }

private:
    [[nodiscard]] const SegmentCommand& segment() const {
        const auto& segments = file_->segments();
        if (segment_ >= segments.size() || segments[segment_].file_size < pointer_size ||
            offset_ > segments[segment_].file_size - pointer_size) {
            file_->reader().fail("a fixup lies outside its segment");
        }
        if (fixups_->rebases.size() + fixups_->binds.size() > file_->reader().bytes().size()) {
            file_->reader().fail("it has more fixups than bytes");
        }
        return segments[segment_];
    }

    const MachFile* file_;
    Fixups* fixups_;
    std::uint64_t segment_ = 0;
    std::uint64_t offset_ = 0;
};

/// The high four bits of a byte are the opcode, and the low four a small operand.
template <typename Opcode>
std::pair<Opcode, std::uint8_t> next_opcode(ByteStream& program) {
    const auto byte = program.next<std::uint8_t>();
    return {static_cast<Opcode>(byte / 16), static_cast<std::uint8_t>(byte % 16)};
}

void run_rebase_opcodes(ByteStream program, Cursor cursor) {
    enum class Opcode : std::uint8_t {
        done,
        set_type,
        set_segment_and_offset,
        add_address,
        add_scaled,
        rebase_few,
        rebase_many,
        rebase_and_add,
        rebase_many_skipping,
    };
    const auto rebase = [&](std::uint64_t count, std::uint64_t gap) {
        for (; count > 0; --count) {
            cursor.rebase({cursor.stored()});
            cursor.advance(pointer_size + gap);
        }
    };
    while (!program.at_end()) {
        switch (const auto [opcode, operand] = next_opcode<Opcode>(program); opcode) {
        case Opcode::done:
            return;
        case Opcode::set_type:
            break;
        case Opcode::set_segment_and_offset:
            cursor.move_to(operand, program.next_number());
            break;
        case Opcode::add_address:
            cursor.advance(program.next_number());
            break;
        case Opcode::add_scaled:
            cursor.advance(operand * pointer_size);
            break;
        case Opcode::rebase_few:
            rebase(operand, 0);
            break;
        case Opcode::rebase_many:
            rebase(program.next_number(), 0);
            break;
        case Opcode::rebase_and_add:
            rebase(1, program.next_number());
            break;
        case Opcode::rebase_many_skipping: {
            const std::uint64_t count = program.next_number();
            rebase(count, program.next_number());
            break;
        }
        default:
            program.fail("has an unknown opcode");
        }
    }
}

/// `bind` holds the starting state. `done` only separates the entries of the lazy table, and pads the others.
void run_bind_opcodes(ByteStream program, Cursor cursor, Bind bind) {
    enum class Opcode : std::uint8_t {
        done,
        set_small_library,
        set_library,
        set_special_library,
        set_symbol,
        set_type,
        set_addend,
        set_segment_and_offset,
        add_address,
        bind_one,
        bind_and_add,
        bind_and_add_scaled,
        bind_many_skipping,
    };
    const auto repeat = [&](std::uint64_t count, std::uint64_t gap) {
        for (; count > 0; --count) {
            cursor.bind(bind);
            cursor.advance(pointer_size + gap);
        }
    };
    while (!program.at_end()) {
        switch (const auto [opcode, operand] = next_opcode<Opcode>(program); opcode) {
        case Opcode::done:
        case Opcode::set_type:
            break;
        case Opcode::set_small_library:
            bind.library = operand;
            break;
        case Opcode::set_library:
            bind.library = static_cast<std::int64_t>(program.next_number());
            break;
        case Opcode::set_special_library:
            bind.library = operand == 0 ? 0 : operand - 16;
            break;
        case Opcode::set_symbol:
            bind.symbol = program.next_string();
            bind.may_be_absent = operand % 2 != 0;
            break;
        case Opcode::set_addend:
            bind.addend = program.next_number(true);
            break;
        case Opcode::set_segment_and_offset:
            cursor.move_to(operand, program.next_number());
            break;
        case Opcode::add_address:
            cursor.advance(program.next_number());
            break;
        case Opcode::bind_one:
            repeat(1, 0);
            break;
        case Opcode::bind_and_add:
            repeat(1, program.next_number());
            break;
        case Opcode::bind_and_add_scaled:
            repeat(1, operand * pointer_size);
            break;
        case Opcode::bind_many_skipping: {
            const std::uint64_t count = program.next_number();
            repeat(count, program.next_number());
            break;
        }
        default:
            program.fail("has an unknown opcode");
        }
    }
}

struct ChainsHeader {
    std::uint32_t version;
    std::uint32_t starts_offset;
    std::uint32_t imports_offset;
    std::uint32_t names_offset;
    std::uint32_t import_count;
    std::uint32_t imports_format;
    std::uint32_t names_format;
};

constexpr std::uint64_t field(std::uint64_t word, unsigned low, unsigned width) {
    return word >> low & ((std::uint64_t{1} << width) - 1);
}

std::vector<Bind> read_chain_imports(ByteStream table, const ChainsHeader& header) {
    enum Format : std::uint8_t { plain = 1, with_addend = 2, with_long_addend = 3 };
    if (header.imports_format < plain || header.imports_format > with_long_addend || header.names_format != 0) {
        table.fail("has imports in an unknown format");
    }
    const bool is_long = header.imports_format == with_long_addend;
    const unsigned library_bits = is_long ? 16 : 8;
    ByteStream names = table;
    table.seek(header.imports_offset);
    std::vector<Bind> imports;
    while (imports.size() < header.import_count) {
        const std::uint64_t word = is_long ? table.next<std::uint64_t>() : table.next<std::uint32_t>();
        Bind& import = imports.emplace_back(Bind{.library = static_cast<std::int64_t>(field(word, 0, library_bits)),
                                                 .may_be_absent = field(word, library_bits, 1) != 0});
        if (const std::int64_t range = std::int64_t{1} << library_bits; import.library > range - 16) {
            import.library -= range;
        }
        import.symbol = names.seek(header.names_offset + (word >> (is_long ? 32 : 9))).next_string();
        if (header.imports_format != plain) {
            import.addend =
                static_cast<std::uint64_t>(is_long ? table.next<std::int64_t>() : table.next<std::int32_t>());
        }
    }
    return imports;
}

/// `origin` is what a rebase's target counts from.
void follow_chain(Cursor& cursor, Address origin, const std::vector<Bind>& imports, const ByteStream& table) {
    constexpr std::uint64_t stride = 4;
    for (std::uint64_t step = 1; step != 0; cursor.advance(step * stride)) {
        const std::uint64_t word = cursor.stored();
        if (field(word, 63, 1) == 0) {
            cursor.rebase(origin + field(word, 0, 36) + (field(word, 36, 8) << 56));
        } else if (field(word, 0, 24) < imports.size()) {
            Bind bind = imports[field(word, 0, 24)];
            bind.addend += field(word, 24, 8);
            cursor.bind(bind);
        } else {
            table.fail("lacks an import that a pointer names");
        }
        step = field(word, 51, 12);
    }
}

void follow_chains(const MachFile& file, ByteStream table, Cursor cursor) {
    enum PointerFormat : std::uint8_t { addresses = 2, offsets = 6 };
    constexpr std::uint16_t no_chain = 0xffff;
    const auto header = table.next<ChainsHeader>();
    const std::vector<Bind> imports = read_chain_imports(table, header);
    const auto segment_count = table.seek(header.starts_offset).next<std::uint32_t>();
    for (std::uint32_t segment = 0; segment < segment_count; ++segment) {
        const auto offset = table.next<std::uint32_t>();
        if (offset == 0) {
            continue;
        }
        ByteStream starts = ByteStream(table).seek(std::uint64_t{header.starts_offset} + offset);
        starts.next<std::uint32_t>(); // The size of this record.
        const std::uint64_t bytes_a_page = starts.next<std::uint16_t>();
        const auto format = starts.next<std::uint16_t>();
        if (format != addresses && format != offsets) {
            throw Error(file.reader().file(), text("its fixups have pointer format {}, which is not arm64's", format),
                        "build it with -arch arm64");
        }
        starts.next<std::array<std::uint32_t, 3>>(); // The segment's offset, and a limit for 32-bit code.
        for (std::uint64_t page = 0, pages = starts.next<std::uint16_t>(); page < pages; ++page) {
            if (const auto first = starts.next<std::uint16_t>(); first != no_chain) {
                cursor.move_to(segment, page * bytes_a_page + first);
                follow_chain(cursor, format == offsets ? file.base() : Address{}, imports, table);
            }
        }
    }
}

/// A static executable has a plain list of its pointers, by their distance from the first segment.
void read_local_relocations(const MachFile& file, Cursor cursor) {
    const DysymtabCommand table = file.find<DysymtabCommand>(Command::dysymtab).value_or(DysymtabCommand{});
    const auto& segments = file.segments();
    for (const Relocation relocation : file.reader().read_table<Relocation>(
             FileOffset{table.local_relocations_offset}, table.local_relocation_count * sizeof(Relocation),
             "the table of relocations")) {
        const std::uint64_t place = file.base().moved(relocation.offset).value;
        const auto segment = std::ranges::find_if(
            segments, [&](const SegmentCommand& each) { return place - each.address < each.size; });
        cursor.move_to(static_cast<std::uint64_t>(segment - segments.begin()),
                       segment != segments.end() ? place - segment->address : 0);
        cursor.rebase({cursor.stored()});
    }
}

} // namespace

Fixups read_fixups(const MachFile& file) {
    Fixups fixups;
    const Cursor cursor(file, fixups);
    if (const auto chains = file.find<Extent>(Command::chained_fixups)) {
        follow_chains(file, stream_of(file, *chains, "the table of chained fixups"), cursor);
    }
    const DyldInfo info = file.dyld_info();
    run_rebase_opcodes(stream_of(file, info.rebases, "the table of rebases"), cursor);
    run_bind_opcodes(stream_of(file, info.binds, "the table of binds"), cursor, {});
    run_bind_opcodes(stream_of(file, info.lazy_binds, "the table of lazy binds"), cursor, {});
    run_bind_opcodes(stream_of(file, info.weak_binds, "the table of weak binds"), cursor,
                     {.library = Bind::weak_definition});
    read_local_relocations(file, cursor);
    return fixups;
}

} // namespace abide::macho
