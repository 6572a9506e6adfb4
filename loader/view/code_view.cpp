#include "loader/view/code_view.hpp"

#include "loader/identify.hpp"
#include "loader/view/formats.hpp"

#include <algorithm>

namespace abide {
namespace {

/// Above every address that a file can have.
constexpr Address first_import{std::uint64_t{1} << 48};
constexpr std::uint64_t import_spacing = 16;

template <typename Pieces>
const Pieces::value_type* piece_holding(const Pieces& pieces, Address address) {
    const auto above = std::ranges::upper_bound(pieces, address, {}, [](const auto& each) { return each.range.start; });
    return above != pieces.begin() && std::prev(above)->range.contains(address) ? &*std::prev(above) : nullptr;
}

std::optional<Address> target_at(std::span<const Reference> references, Address place) {
    const auto found = std::ranges::lower_bound(references, place, {}, &Reference::place);
    return found != references.end() && found->place == place ? std::optional(found->target) : std::nullopt;
}

} // namespace

void CodeView::sort() {
    std::erase_if(regions, [](const Region& region) { return region.range.start >= region.range.end; });
    std::ranges::sort(regions, {}, [](const Region& region) { return region.range.start; });
    std::ranges::sort(unwind_entries, {}, [](const UnwindEntry& entry) { return entry.range.start; });
    std::ranges::sort(data_in_code, {}, &AddressRange::start);
    std::ranges::sort(pointers, {}, &Reference::place);
    std::ranges::sort(named_branches, {}, &Reference::place);
    std::ranges::sort(function_starts);
}

Address CodeView::add_import(Import import) {
    imports_.push_back(import);
    return first_import + (imports_.size() - 1) * import_spacing;
}

const Import* CodeView::import_at(Address address) const {
    const std::uint64_t number = (address - first_import) / import_spacing;
    return number < imports_.size() ? &imports_[number] : nullptr;
}

const CodeFile* CodeView::file_at(Address address) const {
    return piece_holding(files, address);
}

const Region* CodeView::region_at(Address address) const {
    return piece_holding(regions, address);
}

std::span<const std::byte> CodeView::bytes_from(Address address) const {
    const Region* region = region_at(address);
    return region != nullptr ? region->bytes.subspan(address - region->range.start) : std::span<const std::byte>{};
}

std::optional<std::uint64_t> CodeView::number_at(Address address, unsigned size) const {
    const auto bytes = bytes_from(address);
    if (bytes.size() < size) {
        return std::nullopt;
    }
    std::uint64_t value = 0;
    std::memcpy(&value, bytes.data(), size);
    return value;
}

PlacedBytes CodeView::code_around(Address address) const {
    const Region* region = region_at(address);
    if (region == nullptr || !region->is_code || !address.aligned_to(instruction_size)) {
        return {};
    }
    AddressRange code = region->range;
    const auto next_data = std::ranges::upper_bound(data_in_code, address, {}, &AddressRange::start);
    if (next_data != data_in_code.end()) {
        code.end = std::min(code.end, next_data->start);
    }
    if (next_data != data_in_code.begin()) {
        code.start = std::max(code.start, std::prev(next_data)->end);
    }
    if (!code.holds({address, address + instruction_size})) {
        return {};
    }
    return {code.start, region->bytes.subspan(code.start - region->range.start, code.size())};
}

std::optional<Address> CodeView::pointer_at(Address place) const {
    return target_at(pointers, place);
}

std::optional<Address> CodeView::named_target(Address branch) const {
    return target_at(named_branches, branch);
}

std::unique_ptr<CodeView> view_linked_file(const Path& path) {
    auto view = std::make_unique<CodeView>();
    view->image = load_image(path);
    view->symbols = view->image->symbols();
    view->files.push_back({.name = path,
                           .range = view->image->plan().pages(),
                           .debug_info = [image = view->image]() -> const DebugInfo& { return image->debug_info(); }});
    const auto file = std::make_shared<MappedFile>(path);
    view->storage.push_back(file);
    const ByteReader reader(file->bytes(), path);
    view->target = target_of(reader).value_or(Target::linux_os);
    (view->target == Target::macos ? add_linked_macho : add_linked_elf)(*view, reader);
    view->sort();
    return view;
}

} // namespace abide
