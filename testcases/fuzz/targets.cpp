#include "fuzz/targets.hpp"

#include "abi_checks/static/check_view.hpp"
#include "emulator/debugger/stub.hpp"
#include "emulator/systems/start_guest.hpp"
#include "harness/declarations.hpp"
#include "harness/routine/domain.hpp"
#include "harness/routine/value_text.hpp"
#include "loader/contents.hpp"
#include "loader/go_table.hpp"
#include "loader/identify.hpp"
#include "loader/macho/exports.hpp"
#include "loader/macho/fixups.hpp"
#include "loader/macho/macho_image.hpp"
#include "loader/object_summary.hpp"
#include "loader/view/object_linker.hpp"
#include "support/c_format.hpp"
#include "support/error.hpp"
#include "support/temporary_folder.hpp"

#include <algorithm>
#include <fstream>

namespace abide::test {
namespace {

const Path& scratch() {
    static const TemporaryFolder folder;
    return folder.path();
}

void allowing_refusal(const std::function<void()>& work) try { work(); } catch (const Error&) {
    return;
}

void read_whole_image(const Path& path) {
    const auto image = load_image(path);
    static_cast<void>(image->function_starts());
    static_cast<void>(image->imports());
    static_cast<void>(image->go_table());
    static_cast<void>(image->debug_info().defined_prototypes());
    for (const Symbol& symbol : image->symbols().all()) {
        static_cast<void>(image->debug_info().line_at(symbol.address));
    }
    if (const auto* mach = dynamic_cast<const macho::MachImage*>(image.get())) {
        allowing_refusal([&] { static_cast<void>(macho::read_fixups(mach->file())); });
        static_cast<void>(macho::find_export(mach->file(), "_main"));
    }
}

/// The unwind tables, the relocations, and then the code as `abide check` follows it.
void check_whole_file(const Path& path) {
    ObjectLinker linker;
    const auto view = is_linked_image(path) ? view_linked_file(path) : (linker.add(path, path), linker.finish());
    LibraryCheck result;
    check_view(*view, {.platform = platform_of(view->target)}, {}, result);
}

/// The bytes as each kind of table.
void read_unwind_tables(std::string_view characters) {
    const auto bytes = std::as_bytes(std::span(characters));
    const std::string file;
    const auto read_rows = [&](const std::vector<UnwindEntry>& entries) {
        for (const UnwindEntry& entry : entries) {
            allowing_refusal([&] { compare_with_row({}, row_at(rows_of(entry, file), entry.range.end - 1)); });
        }
    };
    allowing_refusal([&] { read_rows(read_eh_frame({{page_size}, bytes}, file)); });
    allowing_refusal([&] { read_rows(read_unwind_info(bytes, {page_size}, file)); });
    allowing_refusal([&] { read_rows(read_compact_unwind(bytes, file)); });
    allowing_refusal([&] { read_landing_pads({}, {{page_size}, bytes}, file); });
}

/// ELF, Mach-O and archives.
void read_binary(std::string_view bytes) {
    const Path path = scratch() / "file";
    std::ofstream(path) << bytes;
    allowing_refusal([&] { read_whole_image(path); });
    allowing_refusal([&] { summarize_objects(path); });
    allowing_refusal([&] { check_whole_file(path); });
    allowing_refusal([&] {
        const MappedFile file(path);
        const ByteReader reader(file.bytes(), path);
        static_cast<void>(target_of(reader) == Target::macos ? macho_contents(reader) : elf_contents(reader));
    });
}

const std::vector<Prototype>& prototypes() {
    static const std::vector<Prototype> all =
        compile_declarations({.prototypes = {"long a(int n, unsigned char c, double d, char* s)",
                                             "void b(short* p, long n, _Bool f, __int128 w)",
                                             "struct s { int i : 5; float v[2]; const char* t; }; int c(struct s x, "
                                             "struct s* p, long double q, ...)"}},
                             Target::linux_os, {});
    return all;
}

/// The first byte chooses the prototype, and each line is a word.
std::pair<Prototype, Words> prototype_and_words(std::string_view bytes) {
    const auto lines = split_lines(bytes.substr(bytes.empty() ? 0 : 1));
    return {prototypes()[(bytes.empty() ? 0U : static_cast<std::uint8_t>(bytes.front())) % prototypes().size()],
            {lines.begin(), lines.end()}};
}

void read_values(std::string_view bytes) {
    allowing_refusal([&] {
        auto [prototype, words] = prototype_and_words(bytes);
        const Input input = parse_input(prototype, words);
        input_text(prototype, input);
    });
}

void read_specifications(std::string_view bytes) {
    allowing_refusal([&] {
        const auto [prototype, words] = prototype_and_words(bytes);
        require_known_names({&prototype, 1}, words);
        require_described_pointers(prototype, parse_domain(prototype, words));
    });
}

void read_formats(std::string_view bytes) {
    parse_format(bytes, FormatFamily::print);
    parse_format(bytes, FormatFamily::scan);
}

void answer_packets(std::string_view bytes) {
    using namespace debugger;
    static Machine machine;
    static const auto guest =
        start_guest(machine, Target::linux_os,
                    {.program = ABIDE_ROOT "/.deps/arm64/bin/busybox", .arguments = {"true"}, .confined = true});
    static Connection connection(scratch() / "socket");
    connection.close(); // Nobody is to connect.
    Stub stub(*guest, connection);
    PacketReader reader;
    reader.add(bytes);
    while (const auto item = reader.next()) {
        // A file's name is left out, so that nothing of the host is opened.
        stub.answer(item->payload.starts_with("vFile:open") ? "vFile:open:" : item->payload);
    }
}

} // namespace

const std::map<std::string_view, void (*)(std::string_view)>& fuzz_targets() {
    static const std::map<std::string_view, void (*)(std::string_view)> targets{
        {"elf", read_binary},          {"macho", read_binary},    {"values", read_values},
        {"arg", read_specifications},  {"formats", read_formats}, {"packets", answer_packets},
        {"unwind", read_unwind_tables}};
    return targets;
}

} // namespace abide::test
