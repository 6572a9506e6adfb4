// Guest memory lives in a window of the host's address space, at a constant offset. The window is claimed and not
// reserved: only what the guest maps is mapped, so abide runs under `ulimit -v`, and a guest buffer is contiguous on
// the host. The host's protection of each page follows the guest's, so generated code can access the window directly.
// Windows lie a whole window apart, and no offset that an instruction can add to an address reaches across that gap.
#pragma once

#include "emulator/a64/cpu_state.hpp"
#include "emulator/memory/instruction_cache.hpp"
#include "loader/image.hpp"
#include "support/address.hpp"

#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace abide {

enum class Access : std::uint8_t { read, write, execute };

constexpr Permissions read_write{.read = true, .write = true};

struct MappingSource {
    int descriptor = -1; ///< -1 for zero-filled memory.
    std::uint64_t offset = 0;
    bool shared = false;
    bool reserves_swap = true;
    std::string name; ///< A path, a word in brackets such as "[heap]", or nothing.
    int segment = -1; ///< The id of System V shared memory, in place of a descriptor.
};

struct Mapping {
    AddressRange range;
    Permissions permissions;
    bool from_file = false;
    bool shared = false;
    std::uint64_t file_offset = 0;
    std::string name;
    std::uint64_t share_key = 0;   ///< Of a shared one: see shared_memory.hpp.
    bool is_inherited = true;      ///< By the child of a fork.
    mutable bool executed = false; ///< Translations of it may exist.

    [[nodiscard]] Mapping piece_in(AddressRange part) const;
    [[nodiscard]] bool allows(Access access) const {
        if (access == Access::read) {
            return permissions != Permissions{};
        }
        return access == Access::write ? permissions.write : permissions.execute;
    }
};

/// The host was about to touch guest memory that does not allow it.
struct BadPointer : std::system_error {
    BadPointer(Address first_bad, Access kind)
        : std::system_error(EFAULT, std::generic_category()), address(first_bad), access(kind) {}
    Address address;
    Access access;
};

/// Operations fail as Linux's do, by throwing std::system_error with the errno: BadPointer for a bad pointer.
class AddressSpace {
public:
    AddressSpace();
    AddressSpace(const AddressSpace&) = delete;
    AddressSpace& operator=(const AddressSpace&) = delete;
    ~AddressSpace();

    /// Called before mapped pages go away or change permissions.
    std::function<void()> before_revoking = [] {};
    /// Called before code that has run is overwritten by the host, unmapped or protected.
    std::function<void(AddressRange)> before_code_changes = [](AddressRange) {};

    /// What the guest takes for the size of a page. It is a multiple of the host's, in which this class works.
    std::uint64_t guest_page_size = page_size;
    /// That of the thread which runs. What SVE's instructions mean depends on it, so they are decoded with it.
    unsigned vector_size = segment_size;
    /// The guest's pages that hold `size` bytes from `start`.
    [[nodiscard]] AddressRange whole_pages(Address start, std::uint64_t size) const {
        return {start.rounded_down(guest_page_size), (start + size).rounded_up(guest_page_size)};
    }

    /// All ranges are whole pages. Whatever was there is replaced.
    void map(AddressRange range, Permissions permissions, const MappingSource& source = {});
    void unmap(AddressRange range);
    void protect(AddressRange range, Permissions permissions);
    /// Grows or moves part of one mapping. `to` starts where `from` does, or does not overlap it. An empty `from`
    /// asks for a second view of shared memory. With `keeps_source`, empty pages stay behind.
    void remap(AddressRange from, AddressRange to, bool keeps_source = false);
    /// The whole range must be mapped.
    void advise(AddressRange range, int host_advice);
    void set_inherited(AddressRange range, bool is_inherited);
    void rename(AddressRange range, const std::string& name);
    /// For the child of a fork: unmaps what it does not inherit.
    void drop_uninherited();
    /// The guest has invalidated its instruction cache for the range. That is the only sign of code which was changed
    /// through another mapping of the same memory, or through its file.
    void invalidate_code(AddressRange range);
    /// `before_code_changes` is to hear of the guest's next store to the page that holds the code, too.
    void watch_code(Address code);
    /// The block is about to run. An engine need say so only when it has no translation of it.
    std::optional<StaleInstruction> note_fetch(AddressRange block);
    void note_thread_switch() { instruction_cache_.end_turn(); }
    /// For a store that has faulted on the host. Returns whether it was to a page that is only being watched.
    static bool lift_protection_at(const void* host);

    [[nodiscard]] const Mapping* find(Address address) const;
    [[nodiscard]] const std::map<Address, Mapping>& mappings() const { return mappings_; }
    [[nodiscard]] bool is_free(AddressRange range) const;
    [[nodiscard]] bool is_mapped(AddressRange range) const;
    /// Looks above `below` only if there is no room under it.
    [[nodiscard]] Address find_free(std::uint64_t size, Address below, std::uint64_t alignment = page_size);
    [[nodiscard]] std::uint64_t writable_size() const { return writable_size_; }

    /// How many of the `size` bytes at `start` allow the access before the first that does not.
    [[nodiscard]] std::uint64_t accessible(Address start, std::uint64_t size, Access access) const;
    [[nodiscard]] std::span<const std::byte> bytes(Address start, std::uint64_t size) const;
    [[nodiscard]] std::span<std::byte> writable_bytes(Address start, std::uint64_t size);
    /// Throws ENAMETOOLONG if there is no NUL within `limit` bytes.
    [[nodiscard]] std::string read_string(Address start, std::uint64_t limit) const;
    /// A string that the host may read up to its NUL. Long ones are mostly not scanned.
    [[nodiscard]] const char* c_string(Address start) const;
    /// The string's first `limit` bytes at most. Nothing past them or its NUL has to be readable.
    [[nodiscard]] std::string_view string(Address start, std::uint64_t limit) const;
    void write_bytes(Address start, std::span<const std::byte> source);

    /// For a debugger: the pages need only be mapped and private.
    void overwrite(Address start, std::span<const std::byte> source);

    template <typename T>
    [[nodiscard]] T read(Address address) const {
        T value;
        std::memcpy(&value, bytes(address, sizeof(T)).data(), sizeof(T));
        return value;
    }
    template <typename T>
    [[nodiscard]] std::optional<T> try_read(Address address) const {
        return accessible(address, sizeof(T), Access::read) == sizeof(T) ? std::optional(read<T>(address))
                                                                         : std::nullopt;
    }
    template <typename T>
    void write(Address address, const T& value) {
        write_bytes(address, std::as_bytes(std::span(&value, 1)));
    }

    /// The reverse of `bytes`. Null stays null.
    [[nodiscard]] Address address_of(const void* host) const {
        return {host != nullptr ? static_cast<std::uint64_t>(static_cast<const std::byte*>(host) - window_) : 0};
    }
    /// Counts the bytes that the host copies, fills or scans in the guest's stead, for the instruction limit.
    void note_work(std::uint64_t bytes) { work_ += bytes; }
    std::uint64_t take_work() { return std::exchange(work_, 0); }

    /// From now on each private page is copied before its first change.
    void start_journal();
    [[nodiscard]] bool keeps_journal() const { return journal_.has_value(); }
    /// Puts back what the pages held. The journal goes on.
    void roll_back();
    /// Ends the journal, and tells each run of bytes that has changed.
    void finish_journal(const std::function<void(AddressRange)>& on_change);

    /// Where guest address 0 lies on the host.
    [[nodiscard]] std::byte* window() const { return window_; }

private:
    using Table = std::map<Address, Mapping>;
    using Journal = std::map<Address, std::vector<std::byte>>;

    [[nodiscard]] std::span<std::byte> checked(Address start, std::uint64_t size, Access access) const;
    [[nodiscard]] Table::const_iterator first_overlap(Address start) const;
    void announce_change(AddressRange range);
    [[nodiscard]] bool map_on_host(AddressRange range, Permissions permissions, const MappingSource& source) const;
    void change_pieces(AddressRange range, const std::function<void(Mapping&)>& change);
    void split_at(Address address);
    void erase(AddressRange range);
    void insert(Mapping mapping);

    // write_watch.cpp
    [[nodiscard]] bool set_host_writable(AddressRange range, bool is_writable) const;
    void protect_for_journal(const Mapping& mapping);
    void copy_into_journal(const Mapping& piece);
    void note_write(AddressRange range);
    void open_page(Address page);
    bool lift_protection(Address address);
    void announce_code_change(AddressRange range);

    std::byte* window_ = nullptr;
    Table mappings_;
    mutable const Mapping* last_found_ = nullptr;
    Address search_from_;
    std::uint64_t writable_size_ = 0;
    std::uint64_t work_ = 0;
    std::optional<Journal> journal_;
    InstructionCache instruction_cache_;
    std::set<Address> watched_code_; ///< Writable pages.
};

[[noreturn]] inline void fail_with(int error_number) {
    throw std::system_error(error_number, std::generic_category());
}

} // namespace abide
