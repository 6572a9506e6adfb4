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
    explicit Descriptor(int number = -1) : number_(number) {}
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
    int number_;
};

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

private:
    Path path_;
    std::span<std::byte> bytes_;
};

/// A text file's contents without a byte-order mark, each line ending in a bare newline.
std::string read_text(const Path& path);

std::vector<std::string_view> split_lines(std::string_view contents);

/// A file that abide writes while a guest runs. Its descriptor is out of the guest's way and out of its reach.
class OutputFile {
public:
    explicit OutputFile(const Path& path);
    /// The file that the descriptor stands for now, whatever the guest later does with that number.
    OutputFile(int descriptor, std::string name);
    OutputFile(const OutputFile&) = delete;
    OutputFile& operator=(const OutputFile&) = delete;
    ~OutputFile();

    /// Writes everything, or throws an Error.
    void write(std::string_view contents) const;
    bool try_write(std::string_view contents) const; // NOLINT(modernize-use-nodiscard)
    [[nodiscard]] bool is_terminal() const;
    /// The descriptors of all output files, in order.
    static const std::set<int>& descriptors();

private:
    std::string name_;
    Descriptor descriptor_;
};

/// A new folder under $TMPDIR, removed with its contents on destruction.
class TemporaryFolder {
public:
    TemporaryFolder();
    TemporaryFolder(const TemporaryFolder&) = delete;
    TemporaryFolder& operator=(const TemporaryFolder&) = delete;
    ~TemporaryFolder();

    [[nodiscard]] const Path& path() const { return path_; }

private:
    Path path_;
};

} // namespace abide
