#pragma once

// What starting a program takes on any operating system.

#include "emulator/machine.hpp"

namespace abide {

struct OpenImage {
    Descriptor file;
    std::unique_ptr<Image> image;
};

/// Throws an Error if the file lacks it.
void require_execute_permission(const Path& program);

/// `base` is where a position-independent image's first page goes.
const Module& map_image(Machine& machine, OpenImage source, Address base);

class StackBuilder {
public:
    StackBuilder(AddressSpace& memory, Address top) : memory_(&memory), sp_(top) {}

    Address push(std::span<const std::byte> bytes, std::uint64_t alignment = 1) {
        sp_ = (sp_ - bytes.size()).rounded_down(alignment);
        memory_->write_bytes(sp_, bytes);
        return sp_;
    }
    Address push(const std::string& string) {
        return push(std::as_bytes(std::span(string.c_str(), string.size() + 1)));
    }
    /// Returns their addresses and a null. The strings lie in order, as programs that rewrite their title expect.
    std::vector<std::uint64_t> push_all(const std::vector<std::string>& strings) {
        std::vector<std::uint64_t> pointers(strings.size() + 1);
        for (std::size_t index = strings.size(); index-- > 0;) {
            pointers[index] = push(strings[index]).value;
        }
        return pointers;
    }

private:
    AddressSpace* memory_;
    Address sp_;
};

} // namespace abide
