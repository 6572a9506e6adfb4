#include "harness/routine/definitions.hpp"

#include "harness/build_advice.hpp"
#include "support/error.hpp"

#include <algorithm>

namespace abide {

std::string symbol_for(std::string_view name, Target target) {
    return text("{}{}", target == Target::macos ? "_" : "", name);
}

Definitions::Definitions(std::vector<ObjectSummary> objects, Target target, std::string subject)
    : objects_(std::move(objects)), target_(target), subject_(std::move(subject)) {
    for (std::size_t index = 0; index < objects_.size(); ++index) {
        for (const auto& [symbols, names] :
             {std::pair(&objects_[index].global_symbols, &globals_), {&objects_[index].local_symbols, &locals_}}) {
            for (const std::string& symbol : *symbols) {
                if (target_ != Target::macos || symbol.starts_with('_')) {
                    names->try_emplace(spelt_in_c(symbol), index);
                }
            }
        }
    }
}

std::string Definitions::spelt_in_c(const std::string& symbol) const {
    return symbol.substr(target_ == Target::macos && symbol.starts_with('_') ? 1 : 0);
}

Words Definitions::all_global() const {
    Words names;
    std::ranges::transform(globals_, std::back_inserter(names), [](const auto& each) { return each.first; });
    return names;
}

void Definitions::require(const std::string& name) const {
    if (has(name)) {
        return;
    }
    const Words near = nearest_words(name, all_global());
    const std::string other = near.empty() ? "add the file that does" : text("did you mean {}?", join(near, " or "));
    throw Error(subject_, "does not define " + name,
                advice_for_symbol(objects_, target_, symbol_for(name, target_)).value_or(other));
}

std::string Definitions::global_beside(const std::string& name) const {
    if (has(name)) {
        return name;
    }
    const auto local = locals_.find(name);
    const Words* globals = local != locals_.end() ? &objects_[local->second].global_symbols : nullptr;
    return globals != nullptr && !globals->empty() && has(spelt_in_c(globals->front())) ? spelt_in_c(globals->front())
                                                                                        : "";
}

bool Definitions::need_any_of(const Definitions& others) const {
    return std::ranges::any_of(objects_, [&](const ObjectSummary& object) {
        return std::ranges::any_of(object.undefined_symbols, [&](const std::string& symbol) {
            return !has(spelt_in_c(symbol)) && others.has(spelt_in_c(symbol));
        });
    });
}

} // namespace abide
