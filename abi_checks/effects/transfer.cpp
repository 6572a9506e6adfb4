#include "abi_checks/effects/transfer.hpp"

#include "abi_checks/effects/builder.hpp"
#include <algorithm>

namespace abide {

RegisterSet Transfer::sources() const {
    RegisterSet all;
    for (const Term& term : terms) {
        all.add(term.source);
    }
    for (unsigned index = 0; index < table_size; ++index) {
        all.add(v_register(index_of(table) + index));
    }
    return all;
}

bool Transfer::reads_flags() const {
    return condition || std::ranges::find(terms, Register::nzcv, &Term::source) != terms.end();
}

Transfer transfer_of(std::uint32_t word) {
    for (const auto table : a64::all_transfers()) {
        for (const a64::TransferRow& row : table) {
            if ((word & row.mask) == row.match) {
                return row.effects({word});
            }
        }
    }
    return {};
}

std::vector<ByteMove> byte_moves(const MemoryAccess& access) {
    std::vector<ByteMove> moves;
    const auto add = [&](Register reg, unsigned in_register, unsigned in_memory, unsigned size) {
        if (reg != Register::none) {
            moves.push_back({reg, static_cast<std::uint8_t>(in_register), static_cast<std::uint8_t>(in_memory),
                             static_cast<std::uint8_t>(size)});
        }
    };
    for (unsigned index = 0; access.data_size != 0 && index < access.data.size(); ++index) {
        add(access.data.at(index), 0, index * access.data_size, access.data_size);
    }
    const Elements& elements = access.elements;
    for (unsigned lane = 0; access.data_size == 0 && lane < elements.lanes; ++lane) {
        for (unsigned index = 0; index < elements.registers; ++index) {
            add(v_register(index_of(elements.first) + index), (elements.first_lane + lane) * elements.size,
                ((elements.replicates ? 0 : lane) * elements.registers + index) * elements.size, elements.size);
        }
    }
    return moves;
}

} // namespace abide
