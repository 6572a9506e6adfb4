#pragma once

#include <array>
#include <cstdint>

namespace abide {

/// The last answers of a slower look-up, by a number that stands for the question. The answers must stay where they
/// are.
template <typename Answer, std::size_t Size = 256>
class RecentAnswers {
public:
    template <typename LookUp>
    Answer& find(std::uint64_t key, LookUp look_up) {
        Slot& slot = slots_[(key * 0x9e37'79b9'7f4a'7c15 >> 40) % Size];
        if (slot.answer == nullptr || slot.key != key) {
            slot = {key, &look_up()};
        }
        return *slot.answer;
    }

private:
    struct Slot {
        std::uint64_t key = 0;
        Answer* answer = nullptr;
    };

    std::array<Slot, Size> slots_{};
};

} // namespace abide
