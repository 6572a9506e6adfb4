// Loads and stores. The host's page protection catches a bad address, so an access is one host instruction.
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

#include <algorithm>

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

class AccessWriter {
public:
    AccessWriter(InstructionWriter& writer, const MemoryAccess& access)
        : as_(writer.as), lanes_(writer.as), access_(access), address_(writer.address_of(access)) {}

    void write() {
        const Elements& elements = access_.elements;
        if (access_.data_size == 0) {
            if (elements.keeps_other_lanes || elements.replicates) {
                return access_.reads ? load_elements() : store_elements();
            }
            return access_.reads ? load_interleaved() : store_interleaved();
        }
        const unsigned count = access_.size / access_.data_size;
        if (is_vector(access_.data[0])) {
            return access_.reads ? load_vectors(count) : store_vectors(count);
        }
        access_.reads ? load_general(count) : store_general(count);
    }

private:
    [[nodiscard]] MemoryOperand at(unsigned offset, unsigned bytes) const {
        return Xbyak::AddressFrame(8 * bytes)[address_ + offset];
    }
    static Xmm scratch(unsigned index) { return Xmm(static_cast<int>(index)); }
    [[nodiscard]] Register listed(unsigned index) const { return v_register(index_of(access_.elements.first) + index); }

    void load_general(unsigned count) {
        const unsigned size = access_.data_size;
        const unsigned result_size = 8 * std::max<unsigned>(size, access_.signed_size);
        const std::array places{count == 1 ? Assembler::place_for(access_.data[0], rcx) : Reg32e(rcx),
                                Assembler::place_for(access_.data[1], rdx)};
        for (unsigned index = 0; index < count; ++index) {
            const Reg32e place = sized(places.at(index), result_size);
            const MemoryOperand from = at(index * size, size);
            if (access_.signed_size != 0) {
                size == 4 ? as_.movsxd(place.cvt64(), from) : as_.movsx(place, from);
            } else {
                size < 4 ? as_.movzx(place, from) : as_.mov(place, from);
            }
        }
        for (unsigned index = 0; index < count; ++index) {
            as_.store(access_.data.at(index), places.at(index));
        }
    }

    void store_general(unsigned count) {
        const unsigned size = access_.data_size;
        for (unsigned index = 0; index < count; ++index) {
            as_.mov(at(index * size, size), as_.use(access_.data.at(index), rcx).changeBit(static_cast<int>(8 * size)));
        }
    }

    void load_bytes(const Xmm& to, unsigned offset, unsigned size) {
        if (size < 4) {
            as_.movzx(ecx, at(offset, size));
            as_.vmovd(to, ecx);
        } else if (size == 16) {
            as_.vmovdqu(to, at(offset, size));
        } else {
            size == 4 ? as_.vmovd(to, at(offset, size)) : as_.vmovq(to, at(offset, size));
        }
    }

    void store_bytes(const Xmm& from, unsigned offset, unsigned size) {
        if (size < 4) {
            lanes_.extract(8 * size, at(offset, size), from, 0);
        } else if (size == 16) {
            as_.vmovdqu(at(offset, size), from);
        } else {
            size == 4 ? as_.vmovd(at(offset, size), from) : as_.vmovq(at(offset, size), from);
        }
    }

    void load_vectors(unsigned count) {
        const auto place = [&](unsigned index) {
            return index + 1 == count ? Assembler::pinned_vector(access_.data.at(index)).value_or(scratch(index))
                                      : scratch(index);
        };
        for (unsigned index = 0; index < count; ++index) {
            load_bytes(place(index), index * access_.data_size, access_.data_size);
        }
        for (unsigned index = 0; index < count; ++index) {
            as_.store_vector(access_.data.at(index), place(index));
        }
    }

    void store_vectors(unsigned count) {
        for (unsigned index = 0; index < count; ++index) {
            store_bytes(as_.use_vector(access_.data.at(index), xmm0), index * access_.data_size, access_.data_size);
        }
    }

    void load_elements() {
        const Elements& elements = access_.elements;
        const unsigned size = 8U * elements.size;
        for (unsigned index = 0; index < elements.registers; ++index) {
            const Xmm place = scratch(index);
            if (elements.replicates) {
                load_bytes(place, index * elements.size, elements.size);
                lanes_.broadcast(size, place, place, 0);
            } else {
                lanes_.insert(size, place, as_.use_vector(listed(index), place),
                              at(index * elements.size, elements.size), elements.first_lane);
            }
        }
        for (unsigned index = 0; index < elements.registers; ++index) {
            lanes_.store_low(listed(index), elements.replicates ? size * elements.lanes : 128, scratch(index));
        }
    }

    void store_elements() {
        const Elements& elements = access_.elements;
        for (unsigned index = 0; index < elements.registers; ++index) {
            lanes_.extract(8U * elements.size, at(index * elements.size, elements.size),
                           as_.use_vector(listed(index), xmm0), elements.first_lane);
        }
    }

    /// Memory is taken in pieces of 16 bytes, of which the last may have only 8.
    [[nodiscard]] unsigned piece_size(unsigned offset) const { return std::min(16U, access_.size - offset); }

    void load_interleaved() {
        const Elements& elements = access_.elements;
        std::vector<Xmm> pieces;
        for (unsigned offset = 0; offset < access_.size; offset += 16) {
            load_bytes(pieces.emplace_back(scratch(offset / 16)), offset, piece_size(offset));
        }
        for (unsigned index = 0; index < elements.registers; ++index) {
            lanes_.permute(8U * elements.size, xmm4, pieces, [&](unsigned lane) {
                return lane < elements.lanes ? std::optional(lane * elements.registers + index) : std::nullopt;
            });
            as_.store_vector(listed(index), xmm4);
        }
    }

    void store_interleaved() {
        const Elements& elements = access_.elements;
        const unsigned lanes_in_piece = 16U / elements.size;
        std::vector<Xmm> sources;
        sources.reserve(elements.registers);
        for (unsigned index = 0; index < elements.registers; ++index) {
            sources.push_back(as_.use_vector(listed(index), scratch(index)));
        }
        for (unsigned offset = 0; offset < access_.size; offset += 16) {
            lanes_.permute(8U * elements.size, xmm4, sources, [&](unsigned lane) {
                const unsigned in_memory = offset / elements.size + lane;
                return in_memory % elements.registers * lanes_in_piece +
                       in_memory / elements.registers % lanes_in_piece;
            });
            store_bytes(xmm4, offset, piece_size(offset));
        }
    }

    Assembler& as_;
    LaneWriter lanes_;
    const MemoryAccess& access_;
    RegExp address_;
};

void write_back(Assembler& as, const Instruction& in, const MemoryAccess& access) {
    if (!in.sum && access.step == Register::none) {
        return;
    }
    const Reg32e base = as.use(access.base, rax);
    const Reg32e place = Assembler::place_for(access.base, rax);
    as.lea(place,
           in.sum ? ptr[base + static_cast<std::size_t>(in.sum->constant)] : ptr[base + as.use(access.step, rcx)]);
    as.store(access.base, place);
}

/// The architecture leaves the result of these open, so Unicorn's has to stand.
bool is_unpredictable(const Instruction& in, const MemoryAccess& access) {
    return (in.sum && std::ranges::count(access.data, access.base) != 0) ||
           (access.reads && access.data[0] == access.data[1] && access.data[0] != Register::none);
}

/// The host's prefetch never faults, so the address needs no test.
void prefetch(Assembler& as, const Instruction& in) {
    if (in.n == Register::pc) {
        return;
    }
    const Extend from_32_bits = in.is_signed ? Extend::sign_from_32 : Extend::zero_from_32;
    compute_address(as,
                    {.base = in.n,
                     .offset = static_cast<std::int64_t>(in.immediate.value_or(0)),
                     .index = in.m,
                     .extend = in.source_size == 32 ? from_32_bits : Extend::none,
                     .shift = static_cast<std::uint8_t>(in.amount)},
                    {});
    as.prefetcht0(ptr[r15 + rax]);
}

void zero_block(InstructionWriter& writer, const MemoryAccess& access) {
    Assembler& as = writer.as;
    writer.clobber_flags();
    as.lea(rax, ptr[writer.address_of(access)]);
    as.and_(rax, static_cast<std::uint32_t>(-access.size));
    as.vpxor(xmm0, xmm0, xmm0);
    for (std::size_t offset = 0; offset < access.size; offset += sizeof(VectorValue)) {
        as.vmovdqa(ptr[rax + offset], xmm0);
    }
}

} // namespace

bool write_memory(InstructionWriter& writer, const Instruction& in) {
    const auto& access = in.memory;
    if (!access) {
        prefetch(writer.as, in);
        return true;
    }
    if (is_unpredictable(in, *access)) {
        return false;
    }
    if (in.opcode == Opcode::zero_block) {
        zero_block(writer, *access);
    } else if (in.opcode == Opcode::load_or_store || in.opcode == Opcode::load_or_store_lanes) {
        AccessWriter(writer, *access).write();
        write_back(writer.as, in, *access);
    } else {
        return write_atomic(writer, in, *access);
    }
    return true;
}

} // namespace abide::x64
