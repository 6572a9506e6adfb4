// The processes share a block of memory, to which each appends whole records. Unlike a pipe it never makes a child wait
// for its parent, and unlike a file it is beyond the limits that a child may set on its own descriptors and files.
#include "harness/family.hpp"

#include "support/error.hpp"

#include <nlohmann/json.hpp>

#include <sys/mman.h>

#include <atomic>
#include <cstring>

namespace abide {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Address, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DisassembledLine, address, instruction)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Location, address, unslid, image, function, offset, file, source_path, line,
                                   instruction, surroundings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Caller, site, repeats)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CallStack, callers, omitted)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Story, message, location, operand, label, notes, fix, calls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, rule, severity, function, story)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Coverage, checked_calls, checked_routines, private_calls,
                                   instruction_checked_routines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AllowedCount, allowance, findings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProgramReport, findings, coverage, allowed, unsupported)

namespace {

std::uint64_t words_for(std::uint64_t bytes) {
    return (bytes + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t);
}

} // namespace

struct Family::Shared {
    /// Each record is its size, which is written last, and then its bytes in whole words.
    static constexpr std::uint64_t capacity = 32 * mebibyte / sizeof(std::uint64_t);
    static constexpr std::uint64_t closed = std::uint64_t{1} << 62;
    static constexpr std::uint64_t complete = std::uint64_t{1} << 63; ///< In a record's size.

    std::atomic<std::uint64_t> used;
    std::array<std::uint64_t, capacity> words;
};

Family::~Family() {
    if (shared_ != nullptr) {
        munmap(shared_, sizeof(Shared));
    }
}

void Family::before_fork() {
    if (shared_ != nullptr) {
        return;
    }
    void* memory =
        mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        throw std::system_error(EAGAIN, std::generic_category());
    }
    shared_ = static_cast<Shared*>(memory);
}

bool Family::send(const ProgramReport& report) const {
    // CBOR, because names need not be UTF-8.
    const std::vector<std::uint8_t> record = nlohmann::json::to_cbor(report);
    const std::uint64_t length = 1 + words_for(record.size());
    // Half of the room is kept for errors, so that one of them always reaches the exit status.
    const bool has_error = std::ranges::count(report.findings, Severity::error, &Finding::severity) != 0;
    const std::uint64_t room = has_error ? Shared::capacity : Shared::capacity / 2;
    std::uint64_t start = shared_->used;
    do {
        if (start + length > room) {
            return false;
        }
    } while (!shared_->used.compare_exchange_weak(start, start + length));
    const std::atomic_ref size(shared_->words.at(start));
    size = record.size();
    std::memcpy(&shared_->words.at(start + 1), record.data(), record.size());
    size |= Shared::complete;
    return true;
}

std::vector<ProgramReport> Family::collect() const {
    std::vector<ProgramReport> all;
    const std::uint64_t end = shared_ != nullptr ? shared_->used.exchange(Shared::closed) : 0;
    // A writer that was killed leaves its record incomplete, or all zeros.
    for (std::uint64_t next = 0; next < end;) {
        const std::uint64_t header = std::atomic_ref(shared_->words.at(next++));
        const std::uint64_t size = header & ~Shared::complete;
        if (header != size) {
            const auto* bytes = reinterpret_cast<const std::uint8_t*>(&shared_->words.at(next));
            all.push_back(nlohmann::json::from_cbor(bytes, bytes + size).get<ProgramReport>());
        }
        next += words_for(size);
    }
    return all;
}

} // namespace abide
