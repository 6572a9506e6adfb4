#include "support/file.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <map>

namespace abide {
namespace {

std::set<int>& hidden_descriptors() {
    static std::set<int> numbers;
    return numbers;
}

std::map<int, HiddenDescriptor*>& owners_of_hidden_descriptors() {
    static std::map<int, HiddenDescriptor*> owners;
    return owners;
}

/// A guest expects the lowest free descriptor from open, so abide's own sit just under the usual limit of 1024.
int duplicate_high(int descriptor) {
    constexpr rlim_t usual_limit = 1024;
    constexpr rlim_t room = 16;
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    return fcntl(descriptor, F_DUPFD_CLOEXEC, std::clamp(limit.rlim_cur, room + 3, usual_limit) - room);
}

Descriptor open_for_writing(const Path& path) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (file.number() < 0) {
        throw ToolFailure(path, "cannot be written: " + describe_errno(errno),
                          "name a file in a folder that you can write to");
    }
    return file;
}

} // namespace

Descriptor::~Descriptor() {
    if (number_ >= 0) {
        close(number_);
    }
}

Path current_folder() {
    std::error_code deleted;
    return std::filesystem::current_path(deleted);
}

Descriptor open_for_reading(const Path& path) {
    Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (file.number() < 0) {
        const int cause = errno;
        throw Error(path, describe_errno(cause), cause == EACCES ? "check its permissions" : "check the path");
    }
    struct stat status{};
    if (fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode)) {
        throw Error(path, S_ISDIR(status.st_mode) ? "is a folder" : "is not a regular file", "name a file");
    }
    return file;
}

MappedFile::MappedFile(int descriptor, Path path) : path_(std::move(path)) {
    struct stat status{};
    if (fstat(descriptor, &status) != 0 || status.st_size == 0) {
        return;
    }
    const auto size = static_cast<std::size_t>(status.st_size);
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (start == MAP_FAILED) {
        throw Error(path_, "cannot be read: " + describe_errno(errno), "copy it to a local disk");
    }
    bytes_ = {static_cast<std::byte*>(start), size};
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) {
        munmap(bytes_.data(), bytes_.size());
    }
}

void MappedFile::release(std::span<const std::byte> part) const {
    const auto page = static_cast<std::size_t>(getpagesize());
    const auto offset = std::bit_cast<std::uintptr_t>(part.data()) - std::bit_cast<std::uintptr_t>(bytes_.data());
    const std::size_t first = (offset + page - 1) / page * page;
    const std::size_t end = (offset + part.size()) / page * page;
    if (offset < bytes_.size() && first < end && end <= bytes_.size()) {
        madvise(&bytes_[first], end - first, MADV_DONTNEED);
    }
}

std::string_view MappedFile::characters() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
}

std::string read_text(const Path& path) {
    return cleaned_text(MappedFile(path).characters(), path);
}

std::string cleaned_text(std::string_view raw, const Path& path) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (raw.find('\0') != std::string_view::npos) {
        throw Error(path, "holds NUL bytes, so it is UTF-16 or not text", "save it as UTF-8");
    }
    if (raw.starts_with(byte_order_mark)) {
        raw.remove_prefix(byte_order_mark.size());
    }
    std::string contents;
    for (const std::string_view line : split_lines(raw)) {
        contents.append(line) += '\n';
    }
    return contents;
}

std::vector<std::string_view> split_lines(std::string_view contents) {
    std::vector<std::string_view> lines;
    while (!contents.empty()) {
        const auto end = std::min(contents.find_first_of("\r\n"), contents.size());
        lines.push_back(contents.substr(0, end));
        contents.remove_prefix(std::min(end + (contents.substr(end).starts_with("\r\n") ? 2 : 1), contents.size()));
    }
    return lines;
}

HiddenDescriptor::HiddenDescriptor(int original) : descriptor_(duplicate_high(original)) {
    if (number() >= 0) {
        hidden_descriptors().insert(number());
        owners_of_hidden_descriptors()[number()] = this;
    }
}

void HiddenDescriptor::close() {
    hidden_descriptors().erase(number());
    owners_of_hidden_descriptors().erase(number());
    descriptor_ = Descriptor();
}

void HiddenDescriptor::vacate(int number) {
    const auto found = owners_of_hidden_descriptors().find(number);
    if (found == owners_of_hidden_descriptors().end()) {
        return;
    }
    HiddenDescriptor* owner = found->second;
    Descriptor moved;
    for (int least = number; moved.number() < 0 && least > STDERR_FILENO; least -= 16) {
        moved = Descriptor(fcntl(number, F_DUPFD_CLOEXEC, least));
    }
    if (moved.number() >= 0) {
        owner->close();
        owner->descriptor_ = std::move(moved);
        hidden_descriptors().insert(owner->number());
        owners_of_hidden_descriptors()[owner->number()] = owner;
    }
}

const std::set<int>& HiddenDescriptor::all() {
    return hidden_descriptors();
}

void close_all_but_hidden() {
    unsigned first = STDERR_FILENO + 1;
    for (const int hidden : HiddenDescriptor::all()) {
        close_range(first, static_cast<unsigned>(hidden) - 1, 0);
        first = static_cast<unsigned>(hidden) + 1;
    }
    close_range(first, ~0U, 0);
}

OutputFile::OutputFile(const Path& path) : OutputFile(open_for_writing(path).number(), path) {}

OutputFile::OutputFile(int descriptor, std::string name) : name_(std::move(name)), copy_(descriptor) {}

void OutputFile::fall_back_to(int descriptor) const {
    copy_.close();
    fallback_ = descriptor;
}

bool OutputFile::try_write(std::string_view contents) const {
    while (!contents.empty()) {
        const ssize_t written = ::write(number(), contents.data(), contents.size());
        if (written >= 0) {
            contents.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno != EINTR && errno != EAGAIN) {
            return false;
        }
    }
    return true;
}

void OutputFile::write(std::string_view contents) const {
    if (!try_write(contents)) {
        throw ToolFailure(name_, "cannot be written: " + describe_errno(errno), "free some space, or write elsewhere");
    }
}

void OutputFile::empty() const {
    if (ftruncate(number(), 0) != 0 || lseek(number(), 0, SEEK_SET) != 0) {
        throw ToolFailure(name_, "cannot be written: " + describe_errno(errno), "write elsewhere");
    }
}

bool OutputFile::is_terminal() const {
    return isatty(number()) != 0;
}

void replace_file(const Path& path, std::string_view contents) {
    std::error_code failure;
    if (const auto status = std::filesystem::status(path, failure); exists(status) && !is_regular_file(status)) {
        return OutputFile(path).write(contents);
    }
    const Path target = std::filesystem::is_symlink(path, failure) ? std::filesystem::weakly_canonical(path) : path;
    const Path draft = target.parent_path() / text(".abide-{}", getpid());
    try {
        const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0666));
        if (file.number() < 0) {
            throw ToolFailure(path, "cannot be written: " + describe_errno(errno),
                              "name a file in a folder that you can write to");
        }
        OutputFile(file.number(), path).write(contents);
        if (struct stat old{}; stat(target.c_str(), &old) == 0) {
            fchmod(file.number(), old.st_mode);
        }
        std::filesystem::rename(draft, target);
    } catch (...) {
        std::filesystem::remove(draft, failure);
        throw;
    }
}

void make_folder(const Path& path) {
    if (std::error_code failure; !std::filesystem::create_directories(path, failure) && failure) {
        throw ToolFailure(path, "cannot be made: " + failure.message(), "name a folder that you can write to");
    }
}

} // namespace abide
