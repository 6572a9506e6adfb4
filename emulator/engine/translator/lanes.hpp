// Operations on all the lanes of a host vector, for any size of lane. They make up for the instructions that AVX2 lacks
// for some sizes. Sizes are in bits. A result may go to a source's register, and xmm6 and xmm7 are theirs to use.
#pragma once

#include "emulator/a64/instruction.hpp"
#include "emulator/engine/translator/assembler.hpp"

#include <functional>

namespace abide::x64 {

class LaneWriter {
public:
    using Source = Xbyak::Operand;
    /// For a lane of the result, the number of its lane in the sources taken together; or nothing for zero.
    using Choice = std::function<std::optional<unsigned>(unsigned)>;

    explicit LaneWriter(Assembler& assembler) : as_(assembler) {}

    void add(unsigned size, const Xmm& to, const Xmm& left, const Source& right);
    void subtract(unsigned size, const Xmm& to, const Xmm& left, const Source& right);
    void multiply(unsigned size, const Xmm& to, const Xmm& left, const Xmm& right);
    void equal(unsigned size, const Xmm& to, const Xmm& left, const Source& right);
    void greater(unsigned size, bool is_signed, const Xmm& to, const Xmm& left, const Source& right);
    void extreme(unsigned size, bool is_signed, bool is_maximum, const Xmm& to, const Xmm& left, const Source& right);
    /// The amount may be the whole size.
    void shift(unsigned size, Shift kind, const Xmm& to, const Xmm& from, unsigned amount);
    void invert(const Xmm& to, const Xmm& from) { as_.vpxor(to, from, as_.repeated(low_mask(8), 8)); }
    /// Doubles the size of the lanes in one half.
    void widen(unsigned size, bool is_signed, bool is_upper, const Xmm& to, const Xmm& from);
    void broadcast(unsigned size, const Xmm& to, const Xmm& from, unsigned lane);
    /// Each source has 128 / `size` lanes.
    void permute(unsigned size, const Xmm& to, std::span<const Xmm> sources, const Choice& choose);
    /// The even or the odd lanes of the first `lanes` of each source.
    void unzip(unsigned size, unsigned lanes, bool takes_odd, const Xmm& to, const Xmm& left, const Xmm& right);
    void zip(unsigned size, bool is_upper, const Xmm& to, const Xmm& left, const Xmm& right);
    /// Clears all but the low bits.
    void keep_low(unsigned bits, const Xmm& to, const Xmm& from);

    /// The low bits of a guest's register become those of `value`, and the others zero.
    void store_low(Register reg, unsigned bits, const Xmm& value);
    /// Stores as many bits as the instruction's result has, where it has them.
    void store_result(const Instruction& in, const Xmm& value);
    /// The instruction's last source. If that is one element, it is repeated in each lane of that size.
    Xmm use_last_source(const Instruction& in, unsigned element_size, const Xmm& scratch);

    void insert(unsigned size, const Xmm& to, const Xmm& from, const Source& value, unsigned lane);
    void extract(unsigned size, const Source& to, const Xmm& from, unsigned lane);

private:
    void shift_signed_by_logical(unsigned size, const Xmm& to, const Xmm& from, unsigned amount);

    Assembler& as_;
};

} // namespace abide::x64
