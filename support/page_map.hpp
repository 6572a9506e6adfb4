#pragma once

#include "support/address.hpp"

#include <map>
#include <ranges>

namespace abide {

/// A value for each page that has been asked for. The same page is mostly asked for many times in a row.
template <typename Value>
class PageMap {
public:
    PageMap() = default;
    PageMap(const PageMap&) = delete;
    PageMap& operator=(const PageMap&) = delete;
    ~PageMap() = default;

    /// That of the page which holds the address.
    Value& operator[](Address address) {
        const Address page = address.rounded_down(page_size);
        if (last_ == pages_.end() || last_->first != page) {
            last_ = pages_.try_emplace(page).first;
        }
        return last_->second;
    }
    /// Null if that page has no value.
    [[nodiscard]] const Value* find(Address address) const {
        const auto found = pages_.find(address.rounded_down(page_size));
        return found != pages_.end() ? &found->second : nullptr;
    }
    /// The values of the pages that the range touches, in order.
    auto touched_by(AddressRange range) { return entries_in(range) | std::views::values; }
    void erase(AddressRange range) {
        const auto entries = entries_in(range);
        pages_.erase(entries.begin(), entries.end());
        last_ = pages_.end();
    }

private:
    auto entries_in(AddressRange range) {
        return std::ranges::subrange(pages_.lower_bound(range.start.rounded_down(page_size)),
                                     pages_.lower_bound(range.end));
    }

    std::map<Address, Value> pages_;
    std::map<Address, Value>::iterator last_ = pages_.end();
};

} // namespace abide
