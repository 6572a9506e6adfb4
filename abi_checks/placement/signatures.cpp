#include "abi_checks/placement/signatures.hpp"

#include "emulator/modules.hpp"
#include <algorithm>

namespace abide {

const Signature* Signatures::of_call(const Block& caller, const Block& callee) {
    const auto look_up = [&]() -> std::optional<Signature>& {
        const auto [known, is_new] = by_call_.try_emplace({&caller, &callee});
        std::optional<Signature>& signature = known->second;
        if (is_new) {
            const auto declared = by_entry_.find(callee.start);
            signature =
                declared != by_entry_.end() ? Signature(declared->second, policy_->platform) : find(caller, callee);
            if (signature && !is_layout_certain(signature->prototype, policy_->platform)) {
                signature.reset();
            }
        }
        return signature;
    };
    const std::optional<Signature>& signature =
        recent_calls_.find(std::uint64_t{caller.number} << 32 | callee.number, look_up);
    return signature ? &*signature : nullptr;
}

const Signature& Signatures::with_format(const Signature& function, std::string_view format) {
    constexpr std::size_t most_kept = 4096; // A program may make its formats as it goes.
    std::pair key(&function, std::string(format));
    if (const auto known = by_format_.find(key); known != by_format_.end()) {
        return known->second;
    }
    if (by_format_.size() == most_kept) {
        by_format_.clear();
    }
    const Platform& platform = policy_->platform;
    return by_format_
        .try_emplace(
            std::move(key),
            with_format_arguments(function.prototype, format, function.format.value_or(FormatFamily::print), platform),
            platform)
        .first->second;
}

/// A library may choose one of several nameless versions of a function, so the name is best taken from the PLT entry.
std::string_view Signatures::name_of_callee(const Block& caller, const Block& callee) const {
    const Address stub = caller.last_instruction().moved(decode_at(*memory_, caller.last_instruction()).distance);
    if (const Module* module = caller.origin.module; module != nullptr && stub != callee.start) {
        const bool has_landing_pad = !decode_at(*memory_, stub).sum;
        const Address first = stub + (has_landing_pad ? instruction_size : 0);
        const auto page = decode_at(*memory_, first).sum;
        const auto load = decode_at(*memory_, first + instruction_size).memory;
        if (page && load && page->source == Register::pc) {
            if (const std::string_view name =
                    module->image->import_at(module->unslid(first.moved(page->constant + load->offset)));
                !name.empty()) {
                return name;
            }
        }
    }
    const Module* module = callee.origin.module;
    const Symbol* symbol = module != nullptr ? module->image->symbols().at(module->unslid(callee.start)) : nullptr;
    return symbol != nullptr ? symbol->name : "";
}

std::optional<Signature> Signatures::find(const Block& caller, const Block& callee) const {
    const std::string_view name = name_of_callee(caller, callee);
    const Module* module = callee.origin.module;
    if (name.empty() || module == nullptr) {
        return std::nullopt;
    }
    // One routine may have several names.
    const auto aliases = module->image->symbols().all_at(module->unslid(callee.start));
    for (const Prototype& given : policy_->prototypes) {
        if ((given.name == name || std::ranges::find(aliases, given.name, &Symbol::name) != aliases.end()) &&
            given.is_complete()) {
            return Signature(given, policy_->platform);
        }
    }
    if (callee.origin.entry == Entry::local) {
        // A function of the same name elsewhere is another one.
        auto defined = caller.origin.author == Author::person && callee.origin.author == Author::compiler
                           ? module->image->debug_info().prototype_at(module->unslid(callee.start), name)
                           : std::nullopt;
        return defined && defined->is_complete() ? std::optional(Signature(std::move(*defined), policy_->platform))
                                                 : std::nullopt;
    }
    const bool is_library = callee.origin.trusted ||
                            (callee.origin.author == Author::unknown &&
                             callee.origin.module->image->plan().interpreter.empty() && caller.origin.module == module);
    if (const auto function = is_library ? library_function(name) : std::nullopt) {
        Signature signature(function->prototype, policy_->platform);
        signature.format = function->format;
        signature.is_of_library = true;
        return signature;
    }
    for (const Block* block : {&caller, &callee}) {
        const Module* owner = block->origin.module;
        if (owner != nullptr && !block->origin.trusted) {
            if (auto declared = owner->image->debug_info().prototype_named(name, owner->unslid(block->start));
                declared && declared->is_complete()) {
                return Signature(std::move(*declared), policy_->platform);
            }
        }
    }
    return std::nullopt;
}

} // namespace abide
