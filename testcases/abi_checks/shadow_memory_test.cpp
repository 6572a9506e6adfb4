// The marks on a stack's undefined bits, beside a plain array of them.
#include "helpers/workspace.hpp"

#include "abi_checks/state/shadow.hpp"
#include "support/random.hpp"

namespace abide::test {

TEST_CASE("marks on the stack stay as they were set while the marked part grows and shrinks") {
    constexpr std::uint64_t size = 1 << 16;
    constexpr Address top{0x7000'0000};
    Random random(1, Random::Purpose::test);
    ShadowMemory memory;
    for (std::uint64_t stack = 0; stack < 20; ++stack) {
        // Each stack starts with no marks, whatever the one before had.
        const Address bottom = top - (stack + 1) * size;
        memory.cover({bottom, bottom + size});
        std::vector<std::uint8_t> masks(size);
        for (std::uint64_t depth = 16; depth < size >> (19 - stack) / 2; depth += 1 + depth / 64) {
            const std::uint64_t offset = size - 16 - random.below(depth - 15);
            const AddressRange range{bottom + offset, bottom + offset + 1 + random.below(16)};
            Bits expected = 0;
            for (std::uint64_t index = range.size(); index-- > 0;) {
                expected = expected << 8 | masks[offset + index];
            }
            REQUIRE((memory.get(range).bits == expected));
            REQUIRE_EQ(memory.is_defined(range), expected == 0);

            Bits bits = 0;
            if (const std::uint64_t choice = random.below(3); choice == 0) {
                memory.define(range);
            } else if (choice == 1) {
                bits = ~bits;
                memory.undefine(range, {});
            } else {
                bits = random.next();
                memory.set(range, {.bits = bits});
            }
            for (std::uint64_t index = 0; index < range.size(); ++index) {
                masks[offset + index] = static_cast<std::uint8_t>(bits >> (8 * index));
            }
        }
    }
}

} // namespace abide::test
