#include "abi_checks/stack/variant_calls.hpp"

namespace abide {

std::vector<VariantCall>::iterator VariantCalls::find(Address return_address, Address sp) {
    return std::ranges::find_if(
        open_, [&](const VariantCall& call) { return call.return_address == return_address && call.sp == sp; });
}

void VariantCalls::on_block(const Scene& scene) {
    if (const auto ending = find(scene.block.start, scene.sp); ending != open_.end()) {
        check_variant_return(scene, *ending);
        open_.erase(ending);
    }
    const Frame& frame = scene.frame();
    if (frame.entry == &scene.block && !frame.is_root() && scene.block.origin.author == Author::person &&
        frame.call_class == CallClass::public_call && frame.entry_sp == scene.sp) {
        begin(scene);
    }
}

void VariantCalls::begin(const Scene& scene) {
    const Frame& frame = scene.frame();
    const Convention& convention =
        convention_of(scene.block.origin, signatures_->of_call(*frame.call_site, scene.block));
    if (!convention.is_variant()) {
        return;
    }
    if (!is_entry(scene.block.start)) {
        entries_.push_back(scene.block.start);
    }
    // A loop may lead back to the entry.
    if (find(frame.return_address, scene.sp) == open_.end()) {
        open_.emplace_back(scene, convention);
    }
}

} // namespace abide
