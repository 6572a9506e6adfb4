#pragma once

#include <algorithm>
#include <cstddef>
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
    ~Pile() { std::allocator<T>().deallocate(begin_, static_cast<std::size_t>(limit_ - begin_)); }

    template <typename... Arguments>
    [[gnu::always_inline]] T& push(Arguments&&... arguments) {
        if (end_ == limit_) [[unlikely]] {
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
    [[nodiscard]] T& top() const { return end_[-1]; }
    [[nodiscard]] std::span<T> from(std::size_t first) const { return {begin_ + first, end_}; }
    [[nodiscard]] std::span<T> last(std::size_t count) const { return {end_ - count, end_}; }

private:
    [[gnu::noinline]] void grow() {
        const std::size_t count = size();
        const std::size_t capacity = std::max<std::size_t>(2 * count, 16);
        T* larger = std::allocator<T>().allocate(capacity);
        end_ = std::uninitialized_copy(begin_, end_, larger);
        std::allocator<T>().deallocate(std::exchange(begin_, larger), count);
        limit_ = begin_ + capacity;
    }

    T* begin_ = nullptr;
    T* end_ = nullptr;
    T* limit_ = nullptr;
};

} // namespace abide
