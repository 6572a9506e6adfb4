#include "loader/macho/macho_image.hpp"

#include "loader/go_module_data.hpp"
#include "loader/layout.hpp"
#include "loader/macho/byte_stream.hpp"
#include "loader/macho/debug_map.hpp"
#include "loader/macho/fixups.hpp"
#include <algorithm>

namespace abide::macho {
namespace {

void require_loadable(const MachFile& file) {
    const std::string& name = file.reader().file();
    const FileType type = file.header().type;
    if (type == FileType::object) {
        throw Error(name, "an object file, not an executable", "give it a name that ends in .o, and abide links it");
    }
    if (type != FileType::executable && type != FileType::dylib && type != FileType::bundle) {
        throw Error(name, type == FileType::dsym ? "debug information, not an executable" : "not an executable",
                    "name a linked program");
    }
    if (file.find<EncryptionInfo>(Command::encryption_info).value_or(EncryptionInfo{}).method != 0) {
        throw Error(name, "its code is encrypted, as the App Store leaves it", "use a build of your own");
    }
    static_cast<void>(file.symbols()); // Refuse a cut file now, and not in the middle of a run.
}

/// `slice` is where the arm64 part begins in a universal file.
LoadPlan plan_of(const MachFile& file, std::uint64_t slice) {
    const ByteReader& reader = file.reader();
    const Header& header = file.header();
    LoadPlan plan{.alignment = darwin_page_size,
                  .position_independent =
                      header.type != FileType::executable || (header.flags & Header::position_independent) != 0,
                  .entry = {file.find<ThreadCommand>(Command::unix_thread).value_or(ThreadCommand{}).pc}};
    for (const SegmentCommand& segment : file.segments()) {
        if (segment.size == 0 || (segment.protection == 0 && segment.file_size == 0)) {
            continue; // __PAGEZERO, which only keeps the first 4 GiB empty.
        }
        if (segment.file_size > segment.size) {
            reader.fail("a segment is larger in the file than in memory");
        }
        if (segment.address >= address_space_end.value || segment.size > address_space_end.value - segment.address) {
            reader.fail(text("a segment at {:#x} lies outside the guest's address space", segment.address));
        }
        if (!plan.segments.empty() && segment.address < plan.segments.back().range.end.value) {
            reader.fail("its segments overlap or are out of order");
        }
        static_cast<void>(reader.slice(FileOffset{segment.file_offset}, segment.file_size, "a segment"));
        plan.segments.push_back({.range = {{segment.address}, {segment.address + segment.size}},
                                 .offset = FileOffset{slice + segment.file_offset},
                                 .file_size = segment.file_size,
                                 .permissions = Permissions::from_protection(segment.protection)});
    }
    if (plan.segments.empty()) {
        reader.fail("it has no segment to load");
    }
    return plan;
}

Linkage linkage_of(const MachFile& file) {
    Linkage linkage;
    for (const LoadCommand& command : file.commands()) {
        switch (command.command) {
        case Command::load_dylib:
        case Command::load_weak_dylib:
        case Command::reexport_dylib:
        case Command::load_upward_dylib:
            linkage.dependencies.push_back({file.path_in(command), command.command == Command::load_weak_dylib,
                                            command.command == Command::reexport_dylib});
            break;
        case Command::id_dylib:
            linkage.install_name = file.path_in(command);
            break;
        case Command::rpath:
            linkage.run_paths.push_back(file.path_in(command));
            break;
        case Command::main:
            linkage.main = file.base() + file.body_of<MainCommand>(command).entry_offset;
            linkage.stack_size = file.body_of<MainCommand>(command).stack_size;
            break;
        default:
            break;
        }
    }
    for (const SegmentCommand& segment : file.segments()) {
        if ((segment.flags & SegmentCommand::read_only_after_fixups) != 0 && segment.size != 0) {
            linkage.read_only_after_fixups.push_back(pages_of({segment.address}, segment.size));
        }
    }
    for (const Section& section : file.sections()) {
        if (section.type() == SectionType::thread_data || section.type() == SectionType::thread_zero_fill) {
            AddressRange& data = linkage.thread_data;
            data = {data.end ? data.start : Address{section.address}, {section.address + section.size}};
        }
    }
    return linkage;
}

std::vector<Address> read_function_starts(const MachFile& file) {
    ByteStream distances =
        stream_of(file, file.find<Extent>(Command::function_starts).value_or(Extent{}), "the table of functions");
    std::vector<Address> starts;
    for (std::uint64_t distance = 0; !distances.at_end() && (distance = distances.next_number()) != 0;) {
        starts.push_back((starts.empty() ? file.base() : starts.back()) + distance);
    }
    std::ranges::sort(starts);
    return starts;
}

Visibility visibility_of(const SymbolEntry& entry) {
    if (entry.is_private_external()) {
        return Visibility::hidden;
    }
    return entry.is_external() ? Visibility::global : Visibility::local;
}

/// Mach-O symbols have no size. A function ends where the next begins, unless that is only one of its labels.
/// A start with no name is a static function if the image is stripped, and otherwise a label that begins with `l`.
void give_sizes(std::vector<Symbol>& symbols, const std::vector<Address>& function_starts, bool is_stripped) {
    std::ranges::sort(symbols, {}, &Symbol::address);
    for (Symbol& symbol : symbols) {
        const auto next = std::ranges::upper_bound(function_starts, symbol.address);
        if (!symbol.typed_function || next == function_starts.end() || *next >= symbol.section_end) {
            continue;
        }
        const auto names = std::ranges::equal_range(symbols, *next, {}, &Symbol::address);
        if (names.empty() ? is_stripped : std::ranges::none_of(names, &Symbol::is_bare)) {
            symbol.size = *next - symbol.address;
        }
    }
}

SymbolTable symbols_of(const MachFile& file, const std::vector<Address>& function_starts) {
    std::vector<Symbol> symbols;
    bool is_stripped = true;
    for (const auto& [name, entry] : file.symbols()) {
        is_stripped = is_stripped && !entry.is(Stab::function);
        const Section* section = file.section_of(entry);
        if (section == nullptr || name.empty() || entry.value - section->address >= section->size) {
            continue;
        }
        // Only assembly can name code without the underscore; the linker's own names hold a dot or a space.
        const bool is_label = !name.starts_with('_') && name.find_first_of(". ") == std::string_view::npos;
        symbols.push_back({.name = c_name(name),
                           .address = {entry.value},
                           .section_end = {section->address + section->size},
                           .visibility = visibility_of(entry),
                           .in_code = section->holds_code(),
                           .typed_function = section->holds_code() && !is_label,
                           .is_bare = is_label});
    }
    give_sizes(symbols, function_starts, is_stripped);
    return SymbolTable(std::move(symbols));
}

/// With the pointers filled in. Only those in a chain of fixups do not already hold their targets.
std::vector<std::uint64_t> words_of(const MachFile& file, const Section& section) {
    std::vector<std::uint64_t> words(file.contents(section).size() / 8);
    std::ranges::copy(file.contents(section).first(8 * words.size()), std::as_writable_bytes(std::span(words)).begin());
    if (file.find<Extent>(Command::chained_fixups)) {
        for (const auto& [place, target] : read_fixups(file).rebases) {
            if (const std::uint64_t index = (place.value - section.address) / 8; index < words.size()) {
                words[index] = target.value;
            }
        }
    }
    return words;
}

/// `whole` is the file of which `file` may be one slice.
std::unique_ptr<GoTable> go_table_of(const MachFile& file, const ByteReader& whole, const LoadPlan& plan) {
    if (std::ranges::none_of(file.sections(),
                             [](const Section& each) { return text_of(each.name) == "__go_buildinfo"; })) {
        return nullptr;
    }
    try {
        for (const Section& section : file.sections()) {
            const std::string_view name = text_of(section.name);
            if (auto table = name == "__go_module" || name == "__noptrdata"
                                 ? find_go_table_in(words_of(file, section), whole, plan)
                                 : nullptr) {
                return table;
            }
        }
    } catch (const Error&) {
        return std::make_unique<GoTable>(plan.pages());
    }
    return std::make_unique<GoTable>(plan.pages());
}

} // namespace

MachImage::MachImage(std::unique_ptr<MappedFile> file)
    : file_(std::move(file)), absolute_path_(std::filesystem::absolute(file_->path())),
      mach_(ByteReader(file_->bytes(), file_->path())) {
    require_loadable(mach_);
    plan_ = plan_of(mach_, static_cast<std::uint64_t>(mach_.reader().bytes().data() - file_->bytes().data()));
    linkage_ = linkage_of(mach_);
    function_starts_ = read_function_starts(mach_);
}

const SymbolTable& MachImage::symbols() const {
    return symbols_ ? *symbols_ : symbols_.emplace(symbols_of(mach_, function_starts_));
}

const GoTable* MachImage::go_table() const {
    return (go_table_ ? *go_table_ : go_table_.emplace(go_table_of(mach_, {file_->bytes(), path()}, plan_))).get();
}

const DebugInfo& MachImage::debug_info() const {
    return debug_info_ ? *debug_info_ : debug_info_.emplace(find_dwarf(mach_, absolute_path_));
}

} // namespace abide::macho
