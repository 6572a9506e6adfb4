#include "abi_checks/code/provenance.hpp"

#include "abi_checks/code/ranges.hpp"
#include "abi_checks/code/special_routines.hpp"
#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>

namespace abide {
namespace {

using Names = std::span<const char* const>;

/// Before glibc 2.34 the files were named like libc-2.31.so.
constexpr std::array runtime_libraries{"ld-2.",     "libc-2.",      "libm-2.",      "libpthread-2.", "ld-linux-",
                                       "ld-musl-",  "libc.so",      "libc.musl-",   "libm.so",       "libpthread.so",
                                       "libdl.so",  "librt.so",     "libstdc++.so", "libgcc_s.so",   "libatomic.so",
                                       "libc++.so", "libc++abi.so", "libunwind.so"};

/// The toolchain's start-up files leave these without a size, and so does the driver of `abide call`.
constexpr std::array start_up_code{"_init",
                                   "_fini",
                                   "call_weak_fn",
                                   "__wrap_main",
                                   "deregister_tm_clones",
                                   "register_tm_clones",
                                   "__do_global_dtors_aux",
                                   "frame_dummy",
                                   "abide_driver"};

bool starts_with_any(std::string_view name, Names prefixes) {
    return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool is_one_of(std::string_view name, Names names) {
    return std::ranges::find(names, name) != names.end();
}

bool has_runtime_name(const Module& module) {
    return starts_with_any(module.name(), runtime_libraries);
}

/// A label with no type or no size, outside any proper function, reaches to the next sign of other code.
void add_bare_symbols(const Image& image, std::vector<AddressRange>& ranges) {
    const auto symbols = image.symbols().all();
    std::optional<std::vector<Address>> function_starts;
    Address covered_to;
    for (auto symbol = symbols.begin(); symbol != symbols.end(); ++symbol) {
        const auto later =
            std::find_if(symbol, symbols.end(), [&](const Symbol& other) { return other.address > symbol->address; });
        for (const Symbol& alias : std::span(symbol, later)) {
            covered_to = std::max(covered_to, alias.is_bare ? Address{} : alias.address + alias.size);
        }
        if (symbol->in_code && symbol->is_bare && symbol->address >= covered_to &&
            !is_one_of(symbol->name, start_up_code)) {
            if (!function_starts) {
                function_starts = image.function_starts();
            }
            Address end = later != symbols.end() ? std::min(later->address, symbol->section_end) : symbol->section_end;
            if (const auto next = std::ranges::upper_bound(*function_starts, symbol->address);
                next != function_starts->end()) {
                end = std::min(end, *next);
            }
            ranges.push_back({symbol->address, symbol->size != 0 ? symbol->address + symbol->size : end});
        }
        symbol = std::prev(later);
    }
}

void add_stray_labels(const Image& image, std::vector<AddressRange>& ranges) {
    const std::vector<std::string_view>& labels = image.debug_info().stray_labels();
    const std::unordered_set<std::string_view> names(labels.begin(), labels.end());
    const auto symbols = names.empty() ? std::span<const Symbol>{} : image.symbols().all();
    for (auto symbol = symbols.begin(); symbol != symbols.end(); ++symbol) {
        if (symbol->in_code && names.contains(symbol->name) && image.debug_info().unit_at(symbol->address) == nullptr) {
            const Address next = std::next(symbol) != symbols.end()
                                     ? std::min(std::next(symbol)->address, symbol->section_end)
                                     : symbol->section_end;
            ranges.push_back({symbol->address, symbol->size != 0 ? symbol->address + symbol->size : next});
        }
    }
}

/// The piece that holds the address, of pieces that are in order and apart.
template <typename Piece>
const Piece* piece_at(const std::vector<Piece>& pieces, Address address) {
    const auto above =
        std::ranges::upper_bound(pieces, address, {}, [](const Piece& each) { return each.range.start; });
    return above != pieces.begin() && std::prev(above)->range.contains(address) ? &*std::prev(above) : nullptr;
}

/// A routine of the user's with one of those names has a line table, or failing that a size.
bool is_start_up_code(const Image& image, const Symbol* symbol, Address linked) {
    return symbol != nullptr && is_one_of(symbol->name, start_up_code) &&
           (symbol->size == 0 || symbol->name == "call_weak_fn") && image.debug_info().unit_at(linked) == nullptr;
}

Entry entry_at(const Symbol* symbol) {
    if (symbol == nullptr) {
        return Entry::none;
    }
    if (has_convention_of_its_own(symbol->name)) {
        return Entry::own_convention;
    }
    return symbol->visibility == Visibility::local ? Entry::local : Entry::linkable;
}

} // namespace

std::vector<Provenance::AssembledSection> Provenance::place_sections(const Image& image,
                                                                     std::span<const CodeSection> sections) {
    std::unordered_map<std::string_view, const CodeSection*> by_symbol;
    for (const CodeSection& section : sections) {
        by_symbol.emplace(section.symbol, &section);
    }
    std::vector<AssembledSection> placed;
    for (const Symbol& symbol : image.symbols().all()) {
        if (const auto found = by_symbol.find(symbol.name);
            found != by_symbol.end() && symbol.visibility != Visibility::local) {
            const Address start = symbol.address - found->second->symbol_offset;
            placed.push_back({{start, start + found->second->size}, found->second});
        }
    }
    return placed;
}

std::vector<AddressRange> Provenance::add(const Module& module) {
    ModuleCode& code = code_[&module];
    const bool is_executable = &module == &modules_->executable();
    code.trusted =
        module.is_built_in || (!is_executable && !policy_->check_runtime_libraries && has_runtime_name(module));
    if (code.trusted) {
        return {};
    }
    const Image& image = *module.image;
    const GoTable* go = image.go_table();
    if (go != nullptr && go->text().contains(image.first_code())) {
        return {}; // No C linker has had a part in it, and its DWARF is slow to read.
    }
    std::vector<AddressRange> ranges;
    for (const UnitRange& unit : image.debug_info().units()) {
        if (unit.assembly) {
            ranges.push_back(unit.range);
        }
    }
    add_bare_symbols(image, ranges);
    add_stray_labels(image, ranges);
    if (is_executable && !policy_->assembled_code.empty()) {
        code.assembled = place_sections(image, policy_->assembled_code);
        std::ranges::transform(code.assembled, std::back_inserter(ranges), &AssembledSection::range);
    }
    code.objects = image.object_code();
    std::erase_if(code.objects, [&](const ObjectCode& piece) {
        const Address start = piece.range.start;
        return image.debug_info().unit_at(start) != nullptr ||
               is_start_up_code(image, image.symbols().covering(start), start) ||
               (go != nullptr && go->text().overlaps(piece.range));
    });
    std::erase_if(ranges, [&](AddressRange range) { return go != nullptr && go->text().overlaps(range); });
    code.hand_written = joined(ranges, 0);
    for (const ObjectCode& piece : code.objects) {
        if (piece.source != ObjectCode::Source::c) {
            ranges.push_back(piece.range);
        }
    }

    if (!policy_->enabled) {
        return {};
    }
    if (policy_->check_every_instruction) {
        return {module.range()};
    }
    std::vector<AddressRange> watched = few_ranges(joined(std::move(ranges), 0));
    std::ranges::transform(watched, watched.begin(), [&](AddressRange range) { return module.slid(range); });
    return watched;
}

Origin Provenance::origin_of(Address address) const {
    const Module* module = modules_->at(address);
    if (module == nullptr) {
        return {};
    }
    if (module->go_table_for(address) != nullptr) {
        return {.module = module, .trusted = true, .is_go = true};
    }
    const ModuleCode& code = code_.at(module);
    const Address linked = module->unslid(address);
    if (code.trusted) {
        const bool is_special =
            module->is_built_in && entry_at(module->image->symbols().at(linked)) == Entry::own_convention;
        return {.module = module, .entry = is_special ? Entry::own_convention : Entry::none, .trusted = true};
    }
    const Symbol* covering = module->image->symbols().covering(linked);
    const Symbol* symbol = covering != nullptr && covering->address == linked ? covering : nullptr;
    if (!policy_->check_runtime_libraries && is_start_up_code(*module->image, covering, linked)) {
        return {.module = module, .trusted = true};
    }
    Origin origin{.module = module, .entry = entry_at(symbol)};
    // Objects that have no DWARF are numbered above those that have.
    constexpr std::uint64_t first_assembled = std::uint64_t{1} << 32;
    constexpr std::uint64_t first_listed = std::uint64_t{2} << 32;
    const ObjectCode* listed = piece_at(code.objects, linked);
    const AssembledSection* assembled = piece_at(code.assembled, linked);
    if (const UnitRange* unit = module->image->debug_info().unit_at(linked)) {
        origin.unit = unit->unit;
        origin.author = Author::compiler;
    } else if (assembled != nullptr) {
        origin.unit = first_assembled + assembled->contents->object;
    } else if (listed != nullptr && listed->source != ObjectCode::Source::c) {
        origin.unit = first_listed + listed->object;
        origin.author = Author::person;
        origin.may_be_compiled = listed->source == ObjectCode::Source::probably_assembly;
    }
    const auto above = std::ranges::upper_bound(code.hand_written, linked, {}, &AddressRange::start);
    if (above != code.hand_written.begin() && std::prev(above)->contains(linked)) {
        origin.author = Author::person;
        origin.may_be_compiled = false;
    }
    origin.checks_instructions =
        policy_->enabled && (origin.author == Author::person || policy_->check_every_instruction);
    // Compilers compute with undefined values freely.
    origin.tracks_values = origin.checks_instructions && origin.author != Author::compiler;
    origin.is_global = origin.entry == Entry::linkable && symbol->visibility == Visibility::global;
    origin.is_variant_pcs = symbol != nullptr && symbol->is_variant_pcs;
    return origin;
}

Address Provenance::end_of_object(Address address) const {
    const Module& module = *modules_->at(address);
    const ModuleCode& code = code_.at(&module);
    const Address linked = module.unslid(address);
    if (const Symbol* symbol = module.image->symbols().covering(linked);
        symbol != nullptr && (symbol->name == "_init" || symbol->name == "_fini")) {
        return {}; // The linker joins each of these two from pieces of several objects.
    }
    if (const AssembledSection* section = piece_at(code.assembled, linked)) {
        return module.slid(section->range.end);
    }
    if (const UnitRange* unit = module.image->debug_info().unit_at(linked)) {
        return unit->assembly ? module.slid(unit->range.end) : Address{};
    }
    const ObjectCode* piece = piece_at(code.objects, linked);
    return piece != nullptr && piece->source != ObjectCode::Source::c ? module.slid(piece->range.end) : Address{};
}

bool Provenance::names_local_label(Address branch, Address target) const {
    const Module* module = modules_->at(branch);
    if (module == nullptr || modules_->at(target) != module) {
        return false;
    }
    const Address linked = module->unslid(branch);
    if (const AssembledSection* section = piece_at(code_.at(module).assembled, linked);
        section != nullptr && section->contents->relocated) {
        return !std::ranges::binary_search(*section->contents->relocated, linked - section->range.start);
    }
    // Linking leaves no trace of the name that was used, but a local alias is there to be used.
    const auto names = module->image->symbols().all_at(module->unslid(target));
    return origin_of(branch).unit == origin_of(target).unit &&
           std::ranges::count(names, Visibility::local, &Symbol::visibility) != 0;
}

bool Provenance::takes_local_address(Address user, Address target) const {
    const Module* module = modules_->at(user);
    if (module != &modules_->executable()) {
        return true; // A shared library has to load the address of a routine that can be replaced.
    }
    const auto names = module->image->symbols().all_at(module->unslid(target));
    if (const AssembledSection* section = piece_at(code_.at(module).assembled, module->unslid(user))) {
        return std::ranges::none_of(names, [&](const Symbol& symbol) {
            return std::ranges::binary_search(section->contents->addressed_symbols, symbol.name, std::less{});
        });
    }
    return std::ranges::count(names, Visibility::local, &Symbol::visibility) != 0;
}

bool Provenance::is_compiled(Address address) const {
    const Origin origin = origin_of(address);
    if (origin.author != Author::unknown || origin.module == nullptr) {
        return origin.author == Author::compiler;
    }
    return origin.trusted || piece_at(code_.at(origin.module).objects, origin.module->unslid(address)) != nullptr;
}

bool Provenance::starts_unwind_table(Address address) const {
    const Module* module = modules_->at(address);
    if (module == nullptr) {
        return false;
    }
    auto& starts = code_.at(module).function_starts;
    if (!starts) {
        starts = module->image->function_starts();
    }
    return std::ranges::binary_search(*starts, module->unslid(address));
}

bool Provenance::may_set_fpcr(Address address) const {
    const Module* module = modules_->at(address);
    if (module == nullptr) {
        return false;
    }
    if (module != &modules_->executable() && has_runtime_name(*module)) {
        return true;
    }
    const Symbol* symbol = module->image->symbols().covering(module->unslid(address));
    if (symbol == nullptr) {
        return true; // Stripped code may be a static C library's setter, or set_fast_math.
    }
    return is_fpcr_setter(symbol->name);
}

} // namespace abide
