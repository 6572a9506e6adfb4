#include "loader/image.hpp"

#include "loader/identify.hpp"
#include "loader/macho/macho_image.hpp"

namespace abide {

const std::map<Address, std::string_view>& Image::imports() const {
    static const std::map<Address, std::string_view> none;
    return none;
}

std::string_view Image::import_at(Address slot) const {
    const auto found = imports().find(slot);
    return found != imports().end() ? found->second : "";
}

std::unique_ptr<Image> load_image(const Path& path) {
    auto file = std::make_unique<MappedFile>(path);
    if (target_of({file->bytes(), path}) == Target::macos) {
        return std::make_unique<macho::MachImage>(std::move(file));
    }
    return load_elf_image(std::move(file));
}

} // namespace abide
