#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace abide {

/// A stack of plain records. Unlike std::vector, it never needs its memory twice in order to grow.
template <typename T>
class Pile {
    static_assert(std::is_trivially_copyable_v<T> && std::is_trivially_destructible_v<T>);

public:
    Pile() = default;
    Pile(const Pile&) = delete;
    Pile& operator=(const Pile&) = delete;
    Pile(Pile&& other) noexcept { *this = std::move(other); }
    Pile& operator=(Pile&& other) noexcept {
        std::swap(begin_, other.begin_);
        std::swap(end_, other.end_);
        std::swap(limit_, other.limit_);
        return *this;
    }
    ~Pile() { std::free(begin_); }

    template <typename... Arguments>
    T& push(Arguments&&... arguments) {
        if (end_ == limit_) {
            grow();
        }
        return *::new (static_cast<void*>(end_++)) T{std::forward<Arguments>(arguments)...};
    }
    void pop() { --end_; }
    void shrink_to(std::size_t count) { end_ = begin_ + count; }

    /// Removes the records from index `first` on that meet the condition.
    template <typename Condition>
    void remove_from(std::size_t first, Condition condition) {
        end_ = std::remove_if(begin_ + first, end_, condition);
    }

    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(end_ - begin_); }
    [[nodiscard]] bool empty() const { return end_ == begin_; }
    [[nodiscard]] T& top() const { return end_[-1]; }
    [[nodiscard]] std::span<T> from(std::size_t first) const { return {begin_ + first, end_}; }
    [[nodiscard]] std::span<T> last(std::size_t count) const { return {end_ - count, end_}; }

private:
    void grow() {
        const auto count = static_cast<std::size_t>(limit_ - begin_);
        const std::size_t capacity = std::max<std::size_t>(2 * count, 16);
        const std::size_t used = size();
        // realloc moves a large block without copying it, which matters in a deep recursion.
        T* larger = static_cast<T*>(std::realloc(static_cast<void*>(begin_), capacity * sizeof(T)));
        if (larger == nullptr) {
            throw std::bad_alloc();
        }
        begin_ = larger;
        end_ = begin_ + used;
        limit_ = begin_ + capacity;
    }

    T* begin_ = nullptr;
    T* end_ = nullptr;
    T* limit_ = nullptr;
};

} // namespace abide
