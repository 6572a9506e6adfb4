#pragma once

// What Apple's dynamic linker does before main: find the libraries, map them and set their pointers. Every symbol is
// bound at once, the lazy ones too.

#include "emulator/darwin/stubs.hpp"
#include "loader/macho/fixups.hpp"
#include "loader/macho/macho_image.hpp"

#include <deque>

namespace abide::darwin {

struct LinkedImage;

/// What one of an image's dependencies has come to.
struct Provider {
    enum class Kind : std::uint8_t { absent, image, libsystem, part_of_macos };
    Kind kind = Kind::absent;
    const LinkedImage* image = nullptr;
};

struct LinkedImage {
    const macho::MachImage* image;
    const Module* module;
    Path real_path;
    const LinkedImage* loader; ///< Null for the program.
    std::vector<Provider> providers;
};

class Dyld {
public:
    Dyld(Guest& guest, Stubs& stubs) : guest_(&guest), stubs_(&stubs) {}

    /// Throws an Error that names what is missing or wrong.
    void load_program();

    /// dlopen, without the initializers. With `may_load` false it only finds an image that is there. Throws an Error,
    /// and leaves the list of images as it was.
    const LinkedImage& open(const std::string& name, const LinkedImage& user, bool may_load);
    /// Null if the image does not export it. Its libraries are searched too if `goes_down`, but for libSystem.
    [[nodiscard]] Address find(const LinkedImage& linked, std::string_view symbol, bool goes_down) const;

    [[nodiscard]] const std::deque<LinkedImage>& images() const { return images_; }
    [[nodiscard]] const LinkedImage& program() const { return images_.front(); }
    /// Null if the address is in none.
    [[nodiscard]] const LinkedImage* image_at(Address address) const;
    /// In the order in which they are to run: a library's before those of its users. The first `known` images
    /// are left out.
    [[nodiscard]] std::vector<Address> initializers(std::size_t known = 0) const;
    [[nodiscard]] std::vector<Address> terminators() const;

private:
    struct Definition {
        Address address;
        bool is_weak = false;
    };

    void load_dependencies(LinkedImage& linked);
    Provider provide(const LinkedImage& user, const macho::Dependency& dependency, bool may_load = true);
    void link(const LinkedImage& linked);
    Address resolve(const LinkedImage& user, const macho::Bind& bind);
    [[nodiscard]] std::optional<Definition> find_in(const Provider& provider, std::string_view symbol,
                                                    unsigned depth = 0) const;
    [[nodiscard]] std::optional<Definition> find_anywhere(std::string_view symbol, bool strong_first) const;
    [[nodiscard]] std::vector<Address> functions_in(std::initializer_list<macho::SectionType> types,
                                                    std::size_t known) const;

    Guest* guest_;
    Stubs* stubs_;
    std::deque<LinkedImage> images_;
    std::vector<const LinkedImage*> bottom_up_;
};

} // namespace abide::darwin
