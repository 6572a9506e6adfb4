#include "helpers/workspace.hpp"

#include "emulator/memory/address_space.hpp"
#include "support/random.hpp"
#include <algorithm>

namespace abide::test {

TEST_CASE("the address space agrees with a table of single pages") {
    constexpr std::uint64_t page_count = 48;
    constexpr Address base{0x10'0000};
    struct Page {
        bool mapped = false;
        bool writable = false;
        std::uint64_t word = 0;
    };
    std::array<Page, page_count> model{};
    AddressSpace memory;
    Random random(4, Random::Purpose::test);
    for (int round = 0; round < 3000; ++round) {
        const std::uint64_t first = random.below(page_count);
        const auto pages =
            std::span(model).subspan(first, 1 + random.below(std::min<std::uint64_t>(8, page_count - first)));
        const AddressRange range = pages_of(base + first * page_size, pages.size() * page_size);
        const Permissions permissions{.read = true, .write = random.below(2) == 0};
        const std::uint64_t operation = random.below(3);
        if (operation == 0) {
            memory.map(range, permissions);
            std::ranges::fill(pages, Page{true, permissions.write});
        } else if (operation == 1) {
            memory.unmap(range);
            std::ranges::fill(pages, Page{});
        } else if (std::ranges::all_of(pages, &Page::mapped)) {
            memory.protect(range, permissions);
            std::ranges::for_each(pages, [&](Page& page) { page.writable = permissions.write; });
        } else {
            CHECK_THROWS_AS(memory.protect(range, permissions), std::system_error);
        }
        for (std::uint64_t index = 0; index < page_count; ++index) {
            Page& page = model[index];
            const Address address = base + index * page_size;
            REQUIRE(
                (memory.try_read<std::uint64_t>(address) == (page.mapped ? std::optional(page.word) : std::nullopt)));
            REQUIRE_EQ(memory.accessible(address, 1, Access::write) == 1, page.writable);
            if (page.writable) {
                memory.write(address, page.word = random.next());
            }
        }
        REQUIRE_EQ(memory.writable_size(),
                   static_cast<std::uint64_t>(std::ranges::count_if(model, &Page::writable)) * page_size);
        const Address free = memory.find_free(range.size(), base + page_count * page_size);
        REQUIRE(memory.is_free({free, free + range.size()}));
    }
}

} // namespace abide::test
