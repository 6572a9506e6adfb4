#include "harness/inspect/inspect.hpp"

#include "loader/archive.hpp"
#include "loader/identify.hpp"

#include "loader/macho/macho_file.hpp"
#include <algorithm>

namespace abide {

Inspection::Inspection(const Path& path, const ProcessOptions& process, std::optional<std::uint64_t> seed)
    : file(path) {
    const auto add = [&](const ByteReader& part) {
        parts.push_back(target_of(part) == Target::macos ? macho_contents(part) : elf_contents(part));
    };
    const ByteReader whole = macho::arm64_slice({file.bytes(), path});
    is_archive = abide::is_archive(whole);
    if (!is_archive) {
        add(whole);
    }
    for (const ArchiveMember& member : is_archive ? archive_members(whole) : std::vector<ArchiveMember>{}) {
        if (const ByteReader part(member.bytes, text("{}({})", path, member.name)); target_of(part)) {
            add(part);
        }
    }
    for (Contents& contents : parts) {
        std::ranges::stable_sort(contents.symbols, {},
                                 [](const Contents::Name& each) { return std::pair(each.section, each.address); });
        std::ranges::stable_sort(contents.relocations, {},
                                 [](const Contents::Relocation& each) { return std::pair(each.section, each.place); });
        if (contents.kind != "object") {
            resolve_imports(contents, path, process);
        }
    }
    if (seed && !is_archive && parts.front().kind == "executable") {
        const LoadPlan plan = load_image(path)->plan();
        slide = plan.position_independent ? base_of_program(plan, choose_layout(process.aslr ? seed : std::nullopt, 0),
                                                            parts.front().target) -
                                                plan.pages().start
                                          : 0;
    }
}

std::vector<Placements> place_on_both(const Declarations& declarations, const BuildOptions& build) {
    const std::vector<Prototype> apples = compile_declarations(declarations, Target::macos, build);
    std::vector<Placements> all;
    for (const Prototype& prototype : compile_declarations(declarations, Target::linux_os, build)) {
        const auto apple = std::ranges::find(apples, prototype.name, &Prototype::name);
        if (apple != apples.end() && prototype.is_complete() && apple->is_complete() &&
            apple->parameters.size() == prototype.parameters.size()) {
            all.push_back({Signature(prototype, linux_platform), Signature(*apple, apple_platform)});
        } else if (!prototype.is_from_header) {
            throw Error(prototype.name, "passes or returns a type whose place abide cannot work out",
                        "define each struct that is passed by value");
        }
    }
    return all;
}

} // namespace abide
