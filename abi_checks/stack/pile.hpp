#pragma once

#include "emulator/registers.hpp"
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

namespace abide {

/// A stack of plain records. Unlike std::vector's, its push is always inlined and builds the record in place, which
/// matters at every call.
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
    [[gnu::always_inline]] T& push(Arguments&&... arguments) {
        make_room();
        return push_into_room(std::forward<Arguments>(arguments)...);
    }
    void make_room() {
        if (!has_room()) [[unlikely]] {
            grow();
        }
    }
    [[nodiscard]] bool has_room() const { return end_ != limit_; }
    template <typename... Arguments>
    [[gnu::always_inline]] T& push_into_room(Arguments&&... arguments) {
        return *::new (static_cast<void*>(end_++)) T{std::forward<Arguments>(arguments)...};
    }
    /// Pushes a record for each of the registers, and returns how many.
    template <typename Make>
    [[gnu::always_inline]] std::size_t push_each(RegisterSet registers, Make make) {
        while (limit_ - end_ < index_of(Register::fpcr)) [[unlikely]] {
            grow();
        }
        T* next = end_;
        for (const Register reg : registers) {
            ::new (static_cast<void*>(next++)) T(make(reg));
        }
        return static_cast<std::size_t>(next - std::exchange(end_, next));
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
    [[gnu::noinline]] void grow() {
        const auto count = static_cast<std::size_t>(limit_ - begin_);
        const std::size_t capacity = std::max<std::size_t>(2 * count, 16);
        const std::size_t used = size();
        // realloc moves a large block without copying it, so a deep recursion never needs the memory twice.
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
