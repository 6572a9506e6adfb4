#include "loader/view/object_linker.hpp"

#include "loader/archive.hpp"
#include "loader/identify.hpp"
#include "loader/macho/macho_file.hpp"
#include "loader/view/formats.hpp"

namespace abide {
namespace {

std::uint32_t with_field(std::uint32_t word, unsigned low, unsigned width, std::uint64_t value) {
    const std::uint32_t mask = ((1U << width) - 1) << low;
    return (word & ~mask) | (static_cast<std::uint32_t>(value) << low & mask);
}

std::uint32_t with_adr_offset(std::uint32_t word, std::uint64_t offset) {
    return with_field(with_field(word, 29, 2, offset), 5, 19, offset >> 2);
}

/// A load or a store counts its offset in units of its size.
unsigned offset_scale(std::uint32_t word) {
    const bool is_add = (word >> 27 & 1) == 0;
    const bool is_whole_vector = (word & 0x0480'0000) == 0x0480'0000;
    const unsigned scale = is_whole_vector ? 4 : word >> 30;
    return is_add ? 0 : scale;
}

std::uint32_t patched_instruction(Patch kind, std::uint32_t word, Address place, Address target) {
    if (kind == Patch::page) {
        return with_adr_offset(word, target.value / page_size - place.value / page_size);
    }
    if (kind == Patch::page_offset) {
        return with_field(word, 10, 12, target.value % page_size >> offset_scale(word));
    }
    const bool is_adr = (word >> 27 & 1) == 0;
    return is_adr ? with_adr_offset(word, target - place) : with_field(word, 5, 19, (target - place) / 4);
}

/// `strip` removes the other signs. Where most objects have unwind tables, a compiler would have written one here too.
void mark_files_without_tables(CodeView& view) {
    const auto has_table = [&](const CodeFile& file) {
        const auto first = std::ranges::lower_bound(view.unwind_entries, file.range.start, {},
                                                    [](const UnwindEntry& entry) { return entry.range.start; });
        return first != view.unwind_entries.end() && file.range.contains(first->range.start);
    };
    const bool are_tables_usual = 2 * std::ranges::count_if(view.files, has_table) > std::ssize(view.files);
    for (CodeFile& file : view.files) {
        file.is_hand_written |= are_tables_usual && !file.names_compiler && !has_table(file);
    }
}

template <typename T>
void overwrite(std::span<std::byte> bytes, T value) {
    std::memcpy(bytes.data(), &value, std::min(sizeof value, bytes.size()));
}

} // namespace

void ObjectLinker::add(const Path& path, const std::string& name) {
    const MappedFile file(path);
    const ByteReader reader = macho::arm64_slice({file.bytes(), name});
    if (!is_archive(reader) && !is_thin_archive(reader)) {
        return add_object(reader.bytes(), name);
    }
    for (const ArchiveMember& member : archive_members(reader)) {
        if (is_thin_archive(reader) && member.bytes.empty() && !member.name.empty()) {
            add_object(MappedFile(path.parent_path() / member.name).bytes(),
                       text("{}({})", name, Path(member.name).filename()));
        }
        // The others are the archive's index, and such things as a Rust crate's metadata.
        const bool is_bitcode = as_characters(member.bytes).starts_with("BC\xc0\xde");
        if (is_bitcode || target_of({member.bytes, name})) {
            add_object(member.bytes, text("{}({})", name, member.name));
        }
    }
}

void ObjectLinker::add_object(std::span<const std::byte> bytes, const std::string& name) {
    const Target target = target_of({bytes, name}).value_or(Target::linux_os);
    const auto copy = std::make_shared<std::vector<std::byte>>(bytes.begin(), bytes.end());
    view_->storage.push_back(copy);
    CodeFile& file = view_->files.emplace_back(CodeFile{.name = name, .range = {end_, end_}});
    last_steps_.push_back((target == Target::macos ? add_macho_object : add_elf_object)(*this, file, *copy));
    file.range.end = end_;
    if (std::exchange(view_->target, target) != target && view_->files.size() > 1) {
        throw Error(name, text("is for {}, and {} is not", name_of(target), view_->files.front().name),
                    "check the files of one system at a time");
    }
}

std::unique_ptr<CodeView> ObjectLinker::finish() {
    for (const LastStep& step : last_steps_) {
        step();
    }
    view_->symbols = SymbolTable(std::move(symbols_));
    view_->sort();
    if (view_->target == Target::linux_os) {
        mark_files_without_tables(*view_);
    }
    return std::move(view_);
}

Address ObjectLinker::allocate(std::uint64_t size, const std::string& file) {
    constexpr std::uint64_t gap = 16; // So that no code runs on into another section's.
    const Address start = (end_ + gap).rounded_up(gap);
    if (start > nowhere || size > nowhere - start) {
        throw Error(file, "the objects up to this one hold more than 2 GiB", "check fewer of them at a time");
    }
    end_ = start + size;
    return start;
}

void ObjectLinker::define(const Symbol& symbol) {
    symbols_.push_back(symbol);
    if (symbol.visibility != Visibility::local) {
        globals_.emplace(symbol.name, symbol.address);
    }
}

Address ObjectLinker::address_of(std::string_view name) {
    const auto [entry, is_new] = globals_.try_emplace(name);
    if (is_new) {
        entry->second = view_->add_import({name});
    }
    return entry->second;
}

Address ObjectLinker::slot_for(Address target) {
    const auto [entry, is_new] = slots_.try_emplace(target.value);
    if (is_new) {
        entry->second = allocate(sizeof(Address), view_->files.back().name);
        view_->pointers.push_back({entry->second, target});
    }
    return entry->second;
}

void ObjectLinker::patch(Patch kind, Address place, std::span<std::byte> bytes, Address target) {
    switch (kind) {
    case Patch::branch:
        return view_->named_branches.push_back({place, target});
    case Patch::pointer:
        if (place) {
            view_->pointers.push_back({place, target});
        }
        return overwrite(bytes, target);
    case Patch::absolute_32:
        return overwrite(bytes, static_cast<std::uint32_t>(target.value));
    case Patch::relative_16:
        return overwrite(bytes, static_cast<std::uint16_t>(target - place));
    case Patch::relative_32:
        return overwrite(bytes, static_cast<std::uint32_t>(target - place));
    case Patch::relative_64:
        return overwrite(bytes, target - place);
    default:
        break;
    }
    // An import is out of an instruction's reach, so an address that holds nothing takes its place.
    const Address reached = view_->import_at(target) != nullptr ? nowhere : target;
    std::uint32_t word = 0;
    std::memcpy(&word, bytes.data(), std::min(sizeof word, bytes.size()));
    overwrite(bytes, patched_instruction(kind, word, place, reached));
}

} // namespace abide
