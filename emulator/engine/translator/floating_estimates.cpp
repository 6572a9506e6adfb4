// The estimates of a reciprocal and of a reciprocal square root, in single precision. The host's own differ from Arm's,
// so the leading bits come from tables. An operand whose result is not a normal number is left to Unicorn.
#include "emulator/engine/interpreter/estimates.hpp"
#include "emulator/engine/translator/instruction_writer.hpp"
#include "emulator/engine/translator/lanes.hpp"

namespace abide::x64 {
namespace {

using namespace Xbyak::util;

constexpr unsigned fraction_size = 23;
constexpr unsigned estimate_position = 15;
/// By the lowest bit of the exponent and the top 8 of the fraction.
using EstimateTable = std::array<std::uint32_t, 512>;

constexpr EstimateTable reciprocals = [] {
    EstimateTable table{};
    for (unsigned index = 0; index < table.size(); ++index) {
        table.at(index) = reciprocal_estimate(256 + index % 256) % 256 << estimate_position;
    }
    return table;
}();

constexpr EstimateTable reciprocal_roots = [] {
    EstimateTable table{};
    for (unsigned index = 0; index < table.size(); ++index) {
        table.at(index) = reciprocal_root_estimates.at(index < 256 ? 256 + index : index / 2) % 256U
                          << estimate_position;
    }
    return table;
}();

} // namespace

void write_estimate(InstructionWriter& writer, const Instruction& in) {
    Assembler& as = writer.as;
    const bool is_of_root = in.opcode == Opcode::reciprocal_root_estimate;
    const auto each = [&](std::uint64_t value) { return as.repeated(value, 32); };
    writer.clobber_flags();
    const Xmm value = as.use_vector(in.n, xmm1);
    // The exponent goes to xmm2. For a root the sign stays above it, which puts a negative number out of range.
    as.vpsrld(xmm2, value, fraction_size);
    as.vpand(xmm2, xmm2, each(is_of_root ? 0x1ff : 0xff));
    as.vpcmpgtd(xmm3, xmm2, each(is_of_root ? 254 : 252));
    as.vpcmpeqd(xmm4, xmm2, each(0));
    as.vpor(xmm3, xmm3, xmm4);
    as.vptest(xmm3, as.constant({low_mask(32 * in.lanes), in.lanes == 4 ? low_mask(64) : 0}));
    writer.step_if(If::not_equal);

    as.vpsrld(xmm3, value, estimate_position);
    as.vpand(xmm3, xmm3, each(std::tuple_size_v<EstimateTable> - 1));
    as.mov(rax, reinterpret_cast<std::uintptr_t>((is_of_root ? reciprocal_roots : reciprocals).data()));
    as.vpcmpeqd(xmm4, xmm4, xmm4);
    as.vpgatherdd(xmm0, ptr[rax + xmm3 * 4], xmm4);

    as.vmovdqa(xmm3, each(is_of_root ? 380 : 253));
    as.vpsubd(xmm2, xmm3, xmm2);
    as.vpsrld(xmm2, xmm2, is_of_root ? 1 : 0);
    as.vpslld(xmm2, xmm2, fraction_size);
    as.vpand(xmm3, value, each(1U << 31));
    as.vpor(xmm0, xmm0, xmm2);
    as.vpor(xmm0, xmm0, xmm3);
    LaneWriter(as).store_result(in, xmm0);
}

} // namespace abide::x64
