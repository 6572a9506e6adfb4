#pragma once

#include "loader/image.hpp"

#include "loader/go_table.hpp"
#include <deque>
#include <memory>

namespace abide {

/// An image at the place where it was loaded.
struct Module {
    std::shared_ptr<const Image> image;
    std::uint64_t slide = 0;
    bool is_built_in = false; ///< Stubs, behind which abide does the work.
    std::uint16_t number = 0; ///< From 1, in the order of loading.
    AddressRange linked_pages = image->plan().pages();

    [[nodiscard]] Address slid(Address linked) const { return linked + slide; }
    [[nodiscard]] AddressRange slid(AddressRange linked) const { return {slid(linked.start), slid(linked.end)}; }
    [[nodiscard]] Address unslid(Address loaded) const { return loaded - slide; }
    [[nodiscard]] AddressRange range() const { return slid(linked_pages); }
    /// Null unless the address is in Go's code.
    [[nodiscard]] const GoTable* go_table_for(Address loaded) const {
        const GoTable* table = image->go_table();
        return table != nullptr && table->text().contains(unslid(loaded)) ? table : nullptr;
    }
    [[nodiscard]] std::string name() const { return image->path().filename(); }
};

class Modules {
public:
    /// A module stays valid after it is unloaded, since call stacks may still name it.
    const Module& add(Module module);
    /// Forgets the modules that lie wholly in the range.
    void unload(AddressRange range);
    [[nodiscard]] const Module* at(Address address) const;
    [[nodiscard]] const std::vector<const Module*>& loaded() const { return loaded_; }
    [[nodiscard]] const Module& executable() const { return all_.front(); }

private:
    std::deque<Module> all_;
    std::vector<const Module*> loaded_;
};

} // namespace abide
