#include "abi_checks/state/register_flow.hpp"

namespace abide {
namespace {

class PresentOperands final : public Operands {
public:
    explicit PresentOperands(const RegisterFlow& registers) : registers_(&registers) {}

    [[nodiscard]] Bits undefined(Register reg) const override { return registers_->bits(reg); }
    [[nodiscard]] Bits value(Register reg) const override { return registers_->value(reg); }

private:
    const RegisterFlow* registers_;
};

} // namespace

Bits RegisterFlow::value(Register reg) const {
    const VectorValue halves = is_vector(reg) ? cpu_->read_whole(reg) : VectorValue{cpu_->read(reg), 0};
    return Bits{halves[1]} << 64 | halves[0];
}

Outcome RegisterFlow::evaluate_now(const Transfer& transfer) const {
    return evaluate(transfer, PresentOperands(*this));
}

void RegisterFlow::compute(const Step& step, Address pc, const Outcome& outcome) {
    if ((outcome.result | outcome.flags) == 0) {
        return define(step.writes);
    }
    Taint passed_on = taint(outcome.blame);
    passed_on.first_copy = step.only_moves && !passed_on.has_moved ? pc : passed_on.first_copy;
    passed_on.first_reader = passed_on.first_reader || step.only_moves ? passed_on.first_reader : pc;
    passed_on.has_moved = true;
    define(step.writes);
    if (const Register result = step.transfer.result; result != Register::nzcv && result != Register::sp) {
        set(result, {outcome.result, passed_on});
    }
    if (step.transfer.writes_flags()) {
        set(Register::nzcv, {outcome.flags, passed_on});
    }
}

} // namespace abide
