#include "emulator/a64/cpu_state.hpp"

#include <algorithm>
#include <tuple>

namespace abide {

ScalableVector CpuState::read_scalable(Register reg) const {
    const std::size_t number = index_of(reg) % vectors.size();
    ScalableVector value{};
    if (upper.are_set.at(number)) {
        std::copy_n(upper.values.at(number).begin(), vector_size / segment_size, value.begin());
    }
    value.front() = vector(reg);
    return value;
}

void CpuState::write_scalable(Register reg, const ScalableVector& value) {
    const std::size_t number = index_of(reg) % vectors.size();
    vector(reg) = value.front();
    upper.are_set.at(number) = vector_size > segment_size;
    upper.values.at(number) = value;
}

void CpuState::set_vector_size(unsigned bytes) {
    vector_size = bytes;
    predicates = {};
    upper.are_set = {};
}

bool operator==(const CpuState& left, const CpuState& right) {
    const auto plain_parts = [](const CpuState& state) {
        return std::tie(state.general, state.special, state.modes, state.keys, state.enabled_keys, state.vector_size,
                        state.predicates);
    };
    for (const Register reg : vector_registers) {
        if (left.read_scalable(reg) != right.read_scalable(reg)) {
            return false;
        }
    }
    return plain_parts(left) == plain_parts(right);
}

} // namespace abide
