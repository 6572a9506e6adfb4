// The two reasons for which the address space has to hear of a store before it happens: the journal, and code that has
// been translated. Both write-protect the host's page. The first store then faults, and `note_write` lifts the
// protection. A store by abide itself goes through `writable_bytes`, which calls `note_write` directly.
#include "emulator/memory/address_space.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace abide {

bool AddressSpace::set_host_writable(AddressRange range, bool is_writable) const {
    return mprotect(window_ + range.start.value, range.size(), PROT_READ | (is_writable ? PROT_WRITE : 0)) == 0;
}

void AddressSpace::watch_code(Address code) {
    const Mapping& mapping = *find(code);
    mapping.executed = true;
    if (const AddressRange page = pages_of(code, 1);
        mapping.permissions.write && watched_code_.insert(page.start).second && !set_host_writable(page, false)) {
        fail_with(errno);
    }
}

std::optional<StaleInstruction> AddressSpace::note_fetch(AddressRange block) {
    const Mapping* mapping = find(block.start);
    // A store through another view of shared memory is not seen, and a file's read-only code is not the guest's work.
    if (mapping == nullptr || mapping->shared || (mapping->from_file && !mapping->permissions.write)) {
        return std::nullopt;
    }
    return instruction_cache_.fetch(block.start, {window_ + block.start.value, block.size()});
}

void AddressSpace::note_write(AddressRange range) {
    announce_code_change(range);
    for (Address page = range.start.rounded_down(page_size); journal_ && page < range.end; page = page + page_size) {
        if (!journal_->contains(page)) {
            open_page(page);
        }
    }
}

void AddressSpace::open_page(Address page) {
    const Mapping* mapping = find(page);
    if (mapping == nullptr || !mapping->permissions.write) {
        return;
    }
    copy_into_journal(mapping->piece_in(pages_of(page, 1)));
    if (!set_host_writable(pages_of(page, 1), true)) {
        // Linux limits the number of pieces that an address space may be cut into.
        announce_code_change(mapping->range);
        copy_into_journal(*mapping);
        static_cast<void>(set_host_writable(mapping->range, true));
    }
}

void AddressSpace::copy_into_journal(const Mapping& piece) {
    for (Address page = piece.range.start; journal_ && !piece.shared && page < piece.range.end;
         page = page + page_size) {
        journal_->try_emplace(page, window_ + page.value, window_ + page.value + page_size);
    }
}

bool AddressSpace::lift_protection(Address address) {
    const Mapping* mapping = find(address);
    if (mapping == nullptr || !mapping->permissions.write) {
        return false;
    }
    const AddressRange page = pages_of(address, 1);
    announce_code_change(page);
    open_page(page.start);
    return true;
}

void AddressSpace::announce_code_change(AddressRange range) {
    for (auto next = first_overlap(range.start); next != mappings_.end() && next->first < range.end; ++next) {
        if (const Mapping& mapping = next->second; mapping.executed && range.start < range.end) {
            const AddressRange part{std::max(range.start, mapping.range.start), std::min(range.end, mapping.range.end)};
            before_code_changes(part);
            instruction_cache_.note_writing(part);
        }
    }
    while (!watched_code_.empty() && range.start < range.end) {
        const auto page = watched_code_.lower_bound(range.start.rounded_down(page_size));
        if (page == watched_code_.end() || *page >= range.end) {
            break;
        }
        open_page(watched_code_.extract(page).value());
    }
}

void AddressSpace::invalidate_code(AddressRange range) {
    if (instruction_cache_.forget(range)) {
        announce_code_change(range); // So that the engine tells of its next fetch.
    }
    for (auto next = first_overlap(range.start); next != mappings_.end() && next->first < range.end; ++next) {
        const Mapping& named = next->second;
        if (!named.shared && !named.from_file) {
            continue; // Each store to such memory is seen.
        }
        const Mapping piece = named.piece_in(range);
        if (named.executed) {
            before_code_changes(piece.range);
            continue;
        }
        // The range may be that of the mapping through which the code was written.
        for (const auto& [start, other] : mappings_) {
            if (other.executed && other.from_file && other.name == named.name) {
                const Address alias = start + piece.file_offset - other.file_offset;
                announce_code_change({std::max(alias, start), std::min(alias + piece.range.size(), other.range.end)});
            }
        }
    }
}

void AddressSpace::protect_for_journal(const Mapping& mapping) {
    if (journal_ && mapping.permissions.write && !mapping.shared && !set_host_writable(mapping.range, false)) {
        copy_into_journal(mapping);
    }
}

void AddressSpace::start_journal() {
    journal_.emplace();
    for (const auto& [start, mapping] : mappings_) {
        protect_for_journal(mapping);
    }
}

/// The pages stay in the journal, since the next run is likely to change the same ones.
void AddressSpace::roll_back() {
    instruction_cache_ = {};
    for (auto page = journal_ ? journal_->begin() : Journal::iterator{}; journal_ && page != journal_->end(); ++page) {
        write_bytes(page->first, std::span(page->second).first(accessible(page->first, page_size, Access::write)));
    }
}

void AddressSpace::finish_journal(const std::function<void(AddressRange)>& on_change) {
    const std::optional<Journal> journal = std::exchange(journal_, std::nullopt);
    if (!journal) {
        return;
    }
    for (const auto& [start, mapping] : mappings_) {
        if (mapping.permissions.write && !mapping.shared) {
            announce_code_change(mapping.range);
            static_cast<void>(set_host_writable(mapping.range, true));
        }
    }
    for (const auto& [page, before] : *journal) {
        const auto now = bytes(page, accessible(page, page_size, Access::read));
        for (std::size_t start = 0, end = 0; end < now.size(); start = ++end) {
            while (end < now.size() && now[end] != before[end]) {
                ++end;
            }
            if (start != end) {
                on_change({page + start, page + end});
            }
        }
    }
}

} // namespace abide
