#include "emulator/modules.hpp"

#include <algorithm>

namespace abide {

const Module& Modules::add(Module module) {
    module.number = static_cast<std::uint16_t>(all_.size() + 1);
    loaded_.push_back(&all_.emplace_back(std::move(module)));
    return all_.back();
}

void Modules::unload(AddressRange range) {
    std::erase_if(loaded_, [&](const Module* module) {
        return range.start <= module->range().start && module->range().end <= range.end;
    });
}

const Module* Modules::at(Address address) const {
    const auto found = std::find_if(loaded_.rbegin(), loaded_.rend(),
                                    [&](const Module* module) { return module->range().contains(address); });
    return found != loaded_.rend() ? *found : nullptr;
}

} // namespace abide
