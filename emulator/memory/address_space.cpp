#include "emulator/memory/address_space.hpp"

#include "loader/layout.hpp"
#include "support/error.hpp"

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "emulator/memory/host_faults.hpp"
#include "emulator/memory/shared_memory.hpp"
#include <algorithm>
#include <atomic>
#include <cerrno>
#include <vector>

namespace abide {
namespace {

/// Linux places nothing between these by itself, in either of its x86-64 layouts, and neither do the sanitizers.
constexpr std::uintptr_t first_window = 0x2c00'0000'0000;
constexpr std::uintptr_t windows_end = 0x5000'0000'0000;

constexpr std::uintptr_t window_distance = 2 * address_space_end.value;

/// For the handler of host faults, the owner of each window.
std::array<std::atomic<AddressSpace*>, (windows_end - first_window) / window_distance> window_owners{};

std::size_t window_number(const void* host) {
    return (reinterpret_cast<std::uintptr_t>(host) - first_window) / window_distance;
}

/// A window is taken by mapping its first page, which the guest never gets.
std::byte* claim_window() {
    for (std::uintptr_t start = first_window; start < windows_end; start += window_distance) {
        void* wanted = reinterpret_cast<void*>(start); // NOLINT(performance-no-int-to-ptr)
        if (mmap(wanted, page_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == wanted) {
            return static_cast<std::byte*>(wanted);
        }
    }
    throw ToolFailure("guest memory", "no room in the host's address space", "raise `ulimit -v`");
}

int host_protection(Permissions permissions) {
    if (permissions.write) {
        return PROT_READ | PROT_WRITE;
    }
    return permissions.read || permissions.execute ? PROT_READ : PROT_NONE;
}

void require_in_window(AddressRange range) {
    if (range.start >= range.end || range.end > address_space_end) {
        fail_with(ENOMEM);
    }
    if (range.start < lowest_mapping) {
        fail_with(EPERM);
    }
}

bool continues(const Mapping& low, const Mapping& high) {
    return low.range.end == high.range.start && low.permissions == high.permissions && !low.shared && !high.shared &&
           low.is_inherited == high.is_inherited && low.from_file == high.from_file && low.name == high.name &&
           (!low.from_file || low.file_offset + low.range.size() == high.file_offset);
}

} // namespace

Mapping Mapping::piece_in(AddressRange part) const {
    Mapping piece = *this;
    piece.range = {std::max(part.start, range.start), std::min(part.end, range.end)};
    piece.file_offset += piece.range.start - range.start;
    return piece;
}

AddressSpace::AddressSpace() : window_(claim_window()) {
    window_owners.at(window_number(window_)) = this;
    handle_host_faults();
}

bool AddressSpace::lift_protection_at(const void* host) {
    AddressSpace* owner =
        window_number(host) < window_owners.size() ? window_owners[window_number(host)].load() : nullptr;
    return owner != nullptr && owner->lift_protection(owner->address_of(host));
}

AddressSpace::~AddressSpace() {
    window_owners[window_number(window_)] = nullptr;
    munmap(window_, address_space_end.value);
}

bool AddressSpace::map_on_host(AddressRange range, Permissions permissions, const MappingSource& source) const {
    const int flags = MAP_FIXED | (source.shared ? MAP_SHARED : MAP_PRIVATE) |
                      (source.descriptor >= 0 ? 0 : MAP_ANONYMOUS) | (source.reserves_swap ? 0 : MAP_NORESERVE);
    std::byte* start = window_ + range.start.value;
    if (mmap(start, range.size(), host_protection(permissions), flags, source.descriptor,
             static_cast<off_t>(source.offset)) == MAP_FAILED) {
        return false;
    }
    if (source.segment >= 0) {
        return shmat(source.segment, start, SHM_REMAP | (permissions.write ? 0 : SHM_RDONLY)) == start;
    }
    // The guest's page that holds the end of a file goes on with zeros, where the host's pages would fault.
    if (struct stat file{}; guest_page_size != page_size && !source.shared && source.descriptor >= 0 &&
                            fstat(source.descriptor, &file) == 0 && S_ISREG(file.st_mode) &&
                            static_cast<std::uint64_t>(file.st_size) - source.offset < range.size()) {
        const Address end = range.start + static_cast<std::uint64_t>(file.st_size) - source.offset;
        const AddressRange zeros{end.rounded_up(page_size), std::min(end.rounded_up(guest_page_size), range.end)};
        return zeros.start >= zeros.end || map_on_host(zeros, permissions, {});
    }
    return true;
}

void AddressSpace::map(AddressRange range, Permissions permissions, const MappingSource& source) {
    require_in_window(range);
    announce_change(range);
    instruction_cache_.forget(range);
    const bool from_file = source.descriptor >= 0;
    if (!map_on_host(range, permissions, source)) {
        const int cause = errno;
        // A failed fixed mapping may already have removed what was there.
        if (source.segment >= 0 || msync(window_ + range.start.value, range.size(), MS_ASYNC) != 0) {
            unmap(range);
        }
        fail_with(cause);
    }
    erase(range);
    insert({range, permissions, from_file, source.shared, source.offset, source.name,
            source.shared ? share_key_of(source.descriptor, source.segment) : 0});
}

void AddressSpace::unmap(AddressRange range) {
    range = {std::max(range.start, lowest_mapping), std::min(range.end, address_space_end)};
    if (range.start >= range.end) {
        return;
    }
    announce_change(range);
    instruction_cache_.forget(range);
    if (munmap(window_ + range.start.value, range.size()) != 0) {
        fail_with(errno);
    }
    erase(range);
    // What was mapped last is often unmapped soon, and its place is then used again.
    if (const auto above = first_overlap(search_from_); search_from_ && above != mappings_.end()) {
        search_from_ = std::max(search_from_, above->first);
    }
}

void AddressSpace::protect(AddressRange range, Permissions permissions) {
    if (!is_mapped(range)) {
        fail_with(ENOMEM);
    }
    announce_change(range);
    // Piece by piece, so that the table stays true if the host refuses one.
    for (Address next = range.start; next < range.end;) {
        Mapping piece = find(next)->piece_in({next, range.end});
        piece.permissions = permissions;
        piece.executed = false;
        if (mprotect(window_ + next.value, piece.range.size(), host_protection(permissions)) != 0) {
            fail_with(errno);
        }
        protect_for_journal(piece);
        next = piece.range.end;
        erase(piece.range);
        insert(std::move(piece));
    }
}

void AddressSpace::remap(AddressRange from, AddressRange to, bool keeps_source) {
    require_in_window(to);
    const Mapping* source = find(from.start);
    if (source == nullptr || from.end > source->range.end) {
        fail_with(EFAULT);
    }
    Mapping moved = *source;
    moved.file_offset += from.start - source->range.start;
    moved.range = to;
    moved.executed = false;
    announce_change(from);
    instruction_cache_.forget(from);
    note_write(from); // The host moves only a range whose pages all have the same protection.
    const bool in_place = to.start == from.start;
    if (!in_place) {
        unmap(to);
    }
    if (mremap(window_ + from.start.value, from.size(), to.size(),
               in_place ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED | (keeps_source ? MREMAP_DONTUNMAP : 0),
               window_ + to.start.value) == MAP_FAILED) {
        fail_with(errno);
    }
    if (!keeps_source && from.size() != 0) {
        erase(from);
    }
    insert(std::move(moved));
}

void AddressSpace::advise(AddressRange range, int host_advice) {
    if (!is_mapped(range)) {
        fail_with(ENOMEM);
    }
    announce_code_change(range);
    instruction_cache_.forget(range);
    if (madvise(window_ + range.start.value, range.size(), host_advice) != 0) {
        fail_with(errno);
    }
}

void AddressSpace::set_inherited(AddressRange range, bool is_inherited) {
    change_pieces(range, [&](Mapping& piece) { piece.is_inherited = is_inherited; });
}

void AddressSpace::rename(AddressRange range, const std::string& name) {
    change_pieces(range, [&](Mapping& piece) { piece.name = name; });
}

void AddressSpace::change_pieces(AddressRange range, const std::function<void(Mapping&)>& change) {
    if (!is_mapped(range)) {
        fail_with(ENOMEM);
    }
    for (Address next = range.start; next < range.end;) {
        Mapping piece = find(next)->piece_in({next, range.end});
        change(piece);
        next = piece.range.end;
        erase(piece.range);
        insert(std::move(piece));
    }
}

void AddressSpace::drop_uninherited() {
    std::vector<AddressRange> ranges;
    for (const auto& [start, mapping] : mappings_) {
        if (!mapping.is_inherited) {
            ranges.push_back(mapping.range);
        }
    }
    for (const AddressRange range : ranges) {
        unmap(range);
    }
}

AddressSpace::Table::const_iterator AddressSpace::first_overlap(Address start) const {
    const auto above = mappings_.upper_bound(start);
    return above != mappings_.begin() && std::prev(above)->second.range.end > start ? std::prev(above) : above;
}

const Mapping* AddressSpace::find(Address address) const {
    if (last_found_ != nullptr && last_found_->range.contains(address)) {
        return last_found_;
    }
    const auto found = first_overlap(address);
    if (found == mappings_.end() || found->first > address) {
        return nullptr;
    }
    last_found_ = &found->second;
    return last_found_;
}

bool AddressSpace::is_free(AddressRange range) const {
    const auto found = first_overlap(range.start);
    return lowest_mapping <= range.start && range.start < range.end && range.end <= address_space_end &&
           (found == mappings_.end() || found->first >= range.end);
}

bool AddressSpace::is_mapped(AddressRange range) const {
    Address next = range.start;
    for (const Mapping* mapping = find(next); mapping != nullptr && next < range.end; mapping = find(next)) {
        next = mapping->range.end;
    }
    return range.start < range.end && next >= range.end;
}

Address AddressSpace::find_free(std::uint64_t size, Address below, std::uint64_t alignment) {
    alignment = std::max(alignment, guest_page_size);
    size = whole_pages({}, size).size();
    // Going on from the last answer keeps this quick however many mappings there are.
    for (Address top : {search_from_ ? std::min(search_from_, below) : below, below, address_space_end}) {
        while (top.value >= size && (top - size).rounded_down(alignment) >= lowest_mapping) {
            const Address start = (top - size).rounded_down(alignment);
            const auto obstacle = first_overlap(start);
            if (obstacle == mappings_.end() || obstacle->first >= start + size) {
                search_from_ = start < below ? start : search_from_;
                return start;
            }
            top = obstacle->first;
        }
    }
    fail_with(ENOMEM);
}

std::uint64_t AddressSpace::accessible(Address start, std::uint64_t size, Access access) const {
    std::uint64_t done = 0;
    while (done < size) {
        const Mapping* mapping = find(start + done);
        if (mapping == nullptr || !mapping->allows(access)) {
            return done;
        }
        done = mapping->range.end - start;
    }
    return size;
}

std::span<std::byte> AddressSpace::checked(Address start, std::uint64_t size, Access access) const {
    if (const std::uint64_t usable = accessible(start, size, access); usable != size) {
        throw BadPointer(start + usable, access);
    }
    return {window_ + (size != 0 ? start.value : 0), size};
}

std::span<const std::byte> AddressSpace::bytes(Address start, std::uint64_t size) const {
    return checked(start, size, Access::read);
}

std::span<std::byte> AddressSpace::writable_bytes(Address start, std::uint64_t size) {
    const auto host = checked(start, size, Access::write);
    if (size != 0) {
        note_write({start, start + size});
    }
    return host;
}

void AddressSpace::write_bytes(Address start, std::span<const std::byte> source) {
    std::ranges::copy(source, writable_bytes(start, source.size()).begin());
}

void AddressSpace::overwrite(Address start, std::span<const std::byte> source) {
    static_cast<void>(bytes(start, source.size()));
    instruction_cache_.forget({start, start + source.size()});
    for (Address next = start; next < start + source.size();) {
        const AddressRange page = pages_of(next, 1);
        const Permissions before = find(next)->permissions;
        const auto part = source.subspan(next - start, std::min(page.end, start + source.size()) - next);
        if (!before.write) {
            protect(page, read_write);
        }
        write_bytes(next, part);
        if (!before.write) {
            protect(page, before);
        }
        next = page.end;
    }
}

std::string_view AddressSpace::string(Address start, std::uint64_t limit) const {
    const std::string_view readable = as_characters(bytes(start, accessible(start, limit, Access::read)));
    const auto end = readable.find('\0');
    if (end == std::string_view::npos && readable.size() != limit) {
        throw BadPointer(start + readable.size(), Access::read);
    }
    return readable.substr(0, end);
}

const char* AddressSpace::c_string(Address start) const {
    // Otherwise a loop of strchr or strtol over one large buffer would take quadratic time.
    const Mapping* mapping = find(start);
    const bool is_bounded = mapping != nullptr && mapping->allows(Access::read) && !mapping->from_file &&
                            !mapping->shared && window_[mapping->range.end.value - 1] == std::byte{0};
    return (is_bounded ? as_characters(bytes(start, 1)) : string(start, address_space_end.value)).data();
}

std::string AddressSpace::read_string(Address start, std::uint64_t limit) const {
    const std::string_view found = string(start, limit);
    if (found.size() == limit) {
        fail_with(ENAMETOOLONG);
    }
    return std::string(found);
}

void AddressSpace::announce_change(AddressRange range) {
    if (!is_free(range)) {
        announce_code_change(range);
        before_revoking();
    }
}

void AddressSpace::split_at(Address address) {
    const auto above = mappings_.lower_bound(address);
    if (above == mappings_.begin() || std::prev(above)->second.range.end <= address) {
        return;
    }
    Mapping& low = std::prev(above)->second;
    Mapping high = low;
    high.file_offset += address - low.range.start;
    high.range.start = address;
    low.range.end = address;
    mappings_.emplace_hint(above, address, std::move(high));
}

void AddressSpace::erase(AddressRange range) {
    last_found_ = nullptr;
    split_at(range.start);
    split_at(range.end);
    for (auto next = mappings_.lower_bound(range.start); next != mappings_.end() && next->first < range.end;) {
        writable_size_ -= next->second.permissions.write ? next->second.range.size() : 0;
        next = mappings_.erase(next);
    }
}

void AddressSpace::insert(Mapping mapping) {
    last_found_ = nullptr;
    writable_size_ += mapping.permissions.write ? mapping.range.size() : 0;
    const Address start = mapping.range.start;
    const auto added = mappings_.emplace(start, std::move(mapping)).first;
    const auto join_with_next = [&](Table::iterator low) {
        if (const auto high = std::next(low); high != mappings_.end() && continues(low->second, high->second)) {
            low->second.range.end = high->second.range.end;
            low->second.executed |= high->second.executed;
            mappings_.erase(high);
        }
    };
    join_with_next(added);
    if (added != mappings_.begin()) {
        join_with_next(std::prev(added));
    }
}

} // namespace abide
