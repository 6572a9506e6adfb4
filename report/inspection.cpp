#include "report/inspection.hpp"

#include "report/style.hpp"

#include <algorithm>

namespace abide {
namespace {

std::string import_text(const Contents::Import& each) {
    return text("{}{}{}{}", each.name, each.library.empty() ? "" : " from " + each.library,
                each.is_weak ? ", weak" : "", each.is_missing ? "  MISSING: abide cannot supply it" : "");
}

class Listing {
public:
    Listing(const Contents& contents, std::optional<std::uint64_t> slide, const TextSink& write)
        : contents_(&contents), slide_(slide), write_(&write) {}

    void add(std::string_view part, const std::string& function) {
        if (part == "segments" || part == "sections") {
            table(part, address_title() + "      size   in file       name",
                  part == "segments" ? contents_->segments : contents_->sections, [&](const Contents::Region& each) {
                      return text("{}{:>10}{:>10}  {}  {}", address(each.address, each.permissions.read), each.size,
                                  each.file_size, permissions_text(each.permissions), each.name);
                  });
        } else if (part == "libraries") {
            table(part, "", contents_->libraries, [](const Contents::Library& each) {
                return text("{} => {}", each.name, each.found_at.empty() ? "NOT FOUND" : each.found_at);
            });
        } else if (part == "imports") {
            table(part, "", contents_->imports, import_text);
        } else if (part == "symbols") {
            table(part, address_title() + "      size  binding  section           name", contents_->symbols,
                  [&](const Contents::Name& each) {
                      return text("{}{:>10}  {:<7}  {:<16}  {}", address(each.address, each.section.has_value()),
                                  each.size != 0 ? std::to_string(each.size) : "", each.binding,
                                  section_name(each.section, "none"), demangled(each.name));
                  });
        } else if (part == "relocations") {
            table(part, "", contents_->relocations, [&](const Contents::Relocation& each) {
                return text("{}  {}{}", address(each.place),
                            each.section ? text("{:<16}  ", section_name(each.section, "")) : "",
                            relocation_text(each));
            });
        } else {
            add_code(function);
        }
    }

    void add_heading() {
        const Contents& file = *contents_;
        line(text("{}: {} {} for AArch64 {}{}{}", file.name, file.target == Target::macos ? "Mach-O" : "ELF", file.kind,
                  name_of(file.target), file.is_position_independent ? ", position-independent" : "",
                  file.has_debug_information ? ", with debug information" : ""));
        std::array<std::uint64_t, 3> sizes{};
        for (const Contents::Region& section : file.sections) {
            const std::size_t if_writable = section.file_size != 0 ? 1 : 2;
            sizes.at(section.permissions.write ? if_writable : 0) += section.permissions.read ? section.size : 0;
        }
        line(text("  sizes: {} of code and constants, {} of data, {} of zeros", sizes[0], sizes[1], sizes[2]));
        if (file.entry) {
            line(text("  entry: {}{}", *file.entry, slide_ ? text(", at run time {}", *file.entry + *slide_) : ""));
        }
        if (!file.interpreter.empty()) {
            line("  dynamic linker: " + file.interpreter);
        }
    }

    void flush() {
        (*write_)(harmless(waiting_));
        waiting_.clear();
    }

private:
    static std::string relocation_text(const Contents::Relocation& relocation) {
        const bool has_addend = relocation.addend != 0 || relocation.symbol.empty();
        return text("{} {}{}", relocation.type, relocation.symbol, has_addend ? text("{:+#x}", relocation.addend) : "");
    }

    void line(const std::string& words) {
        waiting_.append(words) += '\n';
        if (waiting_.size() > 64 * kibibyte) {
            flush();
        }
    }

    [[nodiscard]] std::string address_title() const { return slide_ ? "     address   at run time" : "     address"; }

    [[nodiscard]] std::string address(Address linked, bool is_loaded = true) const {
        return slide_ ? text("{:>12}  {:>12}", linked, is_loaded ? text("{}", linked + *slide_) : "")
                      : text("{:>#12x}", linked.value);
    }

    [[nodiscard]] std::string section_name(std::optional<std::size_t> index, const char* otherwise) const {
        return index ? contents_->sections[*index].name : otherwise;
    }

    template <typename Row, typename Show>
    void table(std::string_view title, const std::string& columns, const std::vector<Row>& rows, Show show) {
        if (!rows.empty()) {
            line(text("\n{}:{}", title, columns.empty() ? "" : "\n  " + columns));
        }
        for (const Row& row : rows) {
            line("  " + show(row));
        }
    }

    void add_code(const std::string& function) {
        for (std::size_t section = 0; section < contents_->sections.size(); ++section) {
            bool is_first = true;
            disassemble_section(*contents_, section, function, [&](const CodeLine& code) {
                if (std::exchange(is_first, false)) {
                    line(text("\ncode of {}:", contents_->sections[section].name));
                }
                for (const std::string_view label : code.labels) {
                    line(demangled(label) + ':');
                }
                std::string remark = code.target;
                for (const Contents::Relocation* relocation : code.relocations) {
                    remark += (remark.empty() ? "" : "; ") + relocation_text(*relocation);
                }
                line(remark.empty()
                         ? text("  {}  {:08x}  {}", address(code.address), code.word, code.text)
                         : text("  {}  {:08x}  {:<28} // {}", address(code.address), code.word, code.text, remark));
            });
        }
    }

    const Contents* contents_;
    std::optional<std::uint64_t> slide_;
    const TextSink* write_;
    std::string waiting_;
};

} // namespace

bool InspectionView::shows(std::string_view part) const {
    return parts.empty() ? function.empty() || part == "code" : std::ranges::count(parts, part) != 0;
}

std::string permissions_text(Permissions permissions) {
    return {permissions.read ? 'r' : '-', permissions.write ? 'w' : '-', permissions.execute ? 'x' : '-'};
}

void write_inspection(const Inspection& inspection, const InspectionView& view, const TextSink& write) {
    if (inspection.is_archive) {
        write(
            harmless(text("{}: archive of {}\n", inspection.file.path(), counted(inspection.parts.size(), "object"))));
    }
    for (const Contents& contents : inspection.parts) {
        write(inspection.is_archive ? "\n" : "");
        Listing listing(contents, inspection.slide, write);
        listing.add_heading();
        for (const std::string_view part : inspection_parts) {
            if (view.shows(part)) {
                listing.add(part, view.function);
            }
        }
        listing.flush();
    }
}

std::string place_text(const Place& place) {
    Words pieces;
    std::ranges::transform(place.pieces, std::back_inserter(pieces), [&](const Piece& piece) {
        if (place.is_scalable) {
            return name_of(piece.reg, largest_vector_size);
        }
        return piece.reg == Register::none ? text("{}, {}", name_of(piece), counted(piece.size, "byte"))
                                           : name_of(piece);
    });
    for (const Register reg : place.predicates) {
        pieces.push_back(name_of(reg));
    }
    return pieces.empty() ? "nowhere"
                          : text("{}{}{}", place.by_address ? "address in " : "", join(pieces, ", "),
                                 place.is_extended ? ", extended" : "");
}

std::string placements_text(const Placements& placements) {
    const auto& [on_linux, on_macos] = placements;
    const Prototype& prototype = on_linux.prototype;
    std::vector<std::array<std::string, 3>> rows{{prototype.name, "Linux", "macOS"}};
    for (std::size_t index = 0; index < prototype.parameters.size(); ++index) {
        const Parameter& parameter = prototype.parameters[index];
        rows.push_back({text("  {} {}", parameter.type->name, parameter.name),
                        place_text(on_linux.layout.arguments[index]), place_text(on_macos.layout.arguments[index])});
    }
    if (prototype.is_variadic) {
        rows.push_back({"  ...", "as if named", "on the stack, 8 bytes each"});
    }
    if (prototype.result->kind != Type::Kind::nothing) {
        rows.push_back({"  returns " + prototype.result->name, place_text(on_linux.layout.result),
                        place_text(on_macos.layout.result)});
    }
    std::array<std::size_t, 3> widths{};
    for (const auto& row : rows) {
        std::ranges::transform(row, widths, widths.begin(),
                               [](const std::string& cell, std::size_t width) { return std::max(cell.size(), width); });
    }
    std::string table;
    for (const auto& [name, left, right] : rows) {
        const bool differs = left != right && &name != rows.front().data();
        table += text("{:<{}} | {:<{}} | {}\n", name, widths[0], left, widths[1],
                      differs ? text("{:<{}}  <- differs", right, widths[2]) : right);
    }
    return harmless(table);
}

} // namespace abide
