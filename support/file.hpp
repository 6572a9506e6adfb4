#pragma once

#include <cstddef>
#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace abide {

using Path = std::filesystem::path;

/// Owns a host file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    [[nodiscard]] int number() const { return number_; }
    int release() { return std::exchange(number_, -1); }

private:
    int number_ = -1;
};

/// Empty if it has been deleted.
Path current_folder();

/// Opens a regular file, or throws an Error that says why not.
Descriptor open_for_reading(const Path& path);

/// A file's bytes, mapped copy-on-write. It keeps no descriptor, because the guest shares abide's descriptor table.
class MappedFile {
public:
    explicit MappedFile(const Path& path) : MappedFile(open_for_reading(path).number(), path) {}
    MappedFile(int descriptor, Path path);
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    [[nodiscard]] const Path& path() const { return path_; }
    [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
    [[nodiscard]] std::string_view characters() const;
    /// Takes the pages within these bytes out of the process's memory, until they are next read. Changes to them are
    /// lost. It does nothing for bytes that are not the file's.
    void release(std::span<const std::byte> part) const;

private:
    Path path_;
    std::span<std::byte> bytes_;
};

/// A text file's contents without a byte-order mark, each line ending in a bare newline.
std::string read_text(const Path& path);
std::string cleaned_text(std::string_view raw, const Path& path);
/// Leaves the old file or the whole new one, whatever happens. Throws an Error.
void replace_file(const Path& path, std::string_view contents);

/// With its parents, unless it exists. Throws an Error that says why it cannot be made.
void make_folder(const Path& path);
std::vector<std::string_view> split_lines(std::string_view contents);

/// A copy of a descriptor that abide needs while a guest runs. It is out of the guest's way and out of its reach.
class HiddenDescriptor {
public:
    explicit HiddenDescriptor(int original);
    HiddenDescriptor(const HiddenDescriptor&) = delete;
    HiddenDescriptor& operator=(const HiddenDescriptor&) = delete;
    ~HiddenDescriptor() { close(); }

    [[nodiscard]] int number() const { return descriptor_.number(); }
    void close();
    /// In order.
    static const std::set<int>& all();
    /// If one has this number, it gets another, so that a guest can have this one.
    static void vacate(int number);

private:
    Descriptor descriptor_;
};

/// And but for the standard streams.
void close_all_but_hidden();

/// A file that abide writes while a guest runs.
class OutputFile {
public:
    explicit OutputFile(const Path& path);
    /// The file that the descriptor stands for now, whatever the guest later does with that number.
    OutputFile(int descriptor, std::string name);

    /// Writes everything, or throws an Error.
    void write(std::string_view contents) const;
    /// For a plain file that abide has made.
    void empty() const;
    bool try_write(std::string_view contents) const; // NOLINT(modernize-use-nodiscard)
    [[nodiscard]] bool is_terminal() const;
    /// Closes the copy, which would keep a pipe open behind the guest's back, and writes to this descriptor instead.
    void fall_back_to(int descriptor) const;

private:
    [[nodiscard]] int number() const { return fallback_ >= 0 ? fallback_ : copy_.number(); }

    std::string name_;
    mutable HiddenDescriptor copy_;
    mutable int fallback_ = -1;
};

} // namespace abide
