// The processes share a file in memory, to which each appends whole records. Unlike a pipe it never fills, so no child
// waits for its parent.
#include "harness/family.hpp"

#include "support/error.hpp"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sstream>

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
                                   instruction_checked_routines, unknown_instructions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AllowedCount, allowance, findings)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(News, findings, coverage, allowed, unsupported)

void Family::before_fork() {
    if (file_) {
        return;
    }
    const Descriptor file(memfd_create("abide", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fcntl(file.number(), F_SETFL, O_APPEND) != 0 || file_.emplace(file.number()).number() < 0) {
        file_.reset();
        throw std::system_error(EAGAIN, std::generic_category());
    }
}

bool Family::send(const News& news) const {
    // CBOR, because names need not be UTF-8.
    const std::vector<std::uint8_t> record = nlohmann::json::to_cbor(news);
    return file_ && write(file_->number(), record.data(), record.size()) == std::ssize(record);
}

std::vector<News> Family::collect() const {
    std::vector<News> all;
    if (file_) {
        fcntl(file_->number(), F_ADD_SEALS, F_SEAL_GROW);
        std::istringstream records{std::string(MappedFile(file_->number(), "the children's findings").characters())};
        while (records.peek() != EOF) {
            // A record is cut short if its writer was killed.
            if (const auto record = nlohmann::json::from_cbor(records, false, false); record.is_object()) {
                all.push_back(record.get<News>());
            }
        }
    }
    return all;
}

} // namespace abide
