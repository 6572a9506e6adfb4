#include "loader/symbols.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <tuple>

namespace abide {

SymbolTable::SymbolTable(std::vector<Symbol> symbols) : symbols_(std::move(symbols)) {
    // Of aliases such as _IO_puts and puts, users know the one without underscores.
    const auto rank = [](const Symbol& symbol) {
        return std::tuple(symbol.visibility, symbol.typed_function, ~symbol.name.find_first_not_of('_'),
                          ~symbol.name.size(), symbol.name);
    };
    std::ranges::sort(symbols_, [&](const Symbol& left, const Symbol& right) {
        return left.address != right.address ? left.address < right.address : rank(left) < rank(right);
    });
}

std::span<const Symbol> SymbolTable::up_to(Address address) const {
    return {symbols_.begin(), std::ranges::upper_bound(symbols_, address, {}, &Symbol::address)};
}

const Symbol* SymbolTable::at(Address address) const {
    const auto below = up_to(address);
    return !below.empty() && below.back().address == address ? &below.back() : nullptr;
}

std::span<const Symbol> SymbolTable::all_at(Address address) const {
    return std::ranges::equal_range(symbols_, address, {}, &Symbol::address);
}

std::span<const Symbol> SymbolTable::within(AddressRange range) const {
    const auto first = std::ranges::lower_bound(symbols_, range.start, {}, &Symbol::address);
    return {first, std::ranges::lower_bound(first, symbols_.end(), range.end, {}, &Symbol::address)};
}

const Symbol* SymbolTable::covering(Address address) const {
    const auto below = up_to(address);
    return !below.empty() && below.back().may_cover(address) ? &below.back() : nullptr;
}

std::string demangled(std::string_view name) {
    std::string plain(name);
    if (!name.starts_with("_Z")) {
        return plain;
    }
    const std::unique_ptr<char, void (*)(void*)> source(abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr),
                                                        std::free);
    return source ? source.get() : plain;
}

} // namespace abide
