#include "abi_checks/static/property_notes.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Its first instruction, or if it has none, the file alone.
Location place_in(const CodeView& view, const CodeFile& file, const Namer& namer) {
    const auto symbols = view.symbols.within(file.range);
    const auto first = std::ranges::find_if(symbols, &Symbol::in_code);
    return first != symbols.end() ? namer.locate(first->address) : Location{.image = Path(file.name).filename()};
}

} // namespace

std::vector<Finding> check_property_notes(const CodeView& view, const Namer& namer) {
    const auto is_usual = [&](bool CodeFile::* property) {
        return !view.image && 2 * std::ranges::count_if(view.files, property) >= std::ssize(view.files);
    };
    const bool wants_pads = is_usual(&CodeFile::has_landing_pads);
    const bool wants_signing = is_usual(&CodeFile::signs_return_addresses);
    const bool wants_stack_note = is_usual(&CodeFile::has_stack_note);
    std::vector<Finding> findings;
    for (const CodeFile& file : view.files) {
        const auto warn = [&](const std::string& lack, std::string effect, std::string fix) {
            const Location place = place_in(view, file, namer);
            findings.push_back(
                {Rule::property_note,
                 Severity::warning,
                 place.function,
                 {.message = text("{} lacks {}, which the other objects have", Path(file.name).filename(), lack),
                  .location = place,
                  .label = "the first code of that file",
                  .notes = {std::move(effect)},
                  .fix = std::move(fix)}});
        };
        std::vector<std::string> lacking{wants_pads && !file.has_landing_pads ? "BTI" : "",
                                         wants_signing && !file.signs_return_addresses ? "PAC" : ""};
        if (std::erase(lacking, "") != 2) {
            warn(text("the property note for {}", prose_list(lacking)),
                 "so the linker takes that property from the whole library",
                 file.is_hand_written
                     ? text("begin each global routine with `bti c`, and add `.section .note.gnu.property, \"a\"`, "
                            "`.p2align 3` and `.long 4, 16, 5, 0x554e47, 0xc0000000, 4, {}, 0`",
                            (wants_pads ? 1 : 0) + (wants_signing ? 2 : 0))
                     : "compile it with -mbranch-protection=standard too");
        }
        if (wants_stack_note && !file.has_stack_note) {
            warn("the section .note.GNU-stack", "so a linker may make the stack of the whole program executable",
                 "add `.section .note.GNU-stack, \"\", %progbits` at the end of the source");
        }
    }
    return findings;
}

} // namespace abide
