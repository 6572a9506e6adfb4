#include "abi_checks/go/calls_from_c.hpp"

#include "abi_checks/rules/scene.hpp"

namespace abide {
namespace {

constexpr RegisterSet preserved_for_c = standard_pcs.callee_saved | RegisterSet{Register::sp};

Rule rule_for_changed(Register reg) {
    if (reg == Register::sp || reg == Register::fp) {
        return reg == Register::sp ? Rule::sp_restored : Rule::frame_pointer_restored;
    }
    return is_vector(reg) ? Rule::callee_saved_fpr : Rule::callee_saved_gpr;
}

} // namespace

void CallsFromC::step(const GoRoutine& routine, Address pc) {
    const Machine& machine = context_->machine;
    const Address link = machine.cpu.read_address(Register::lr);
    if (pc == routine.range.start) {
        if (const Module* caller = machine.modules.at(link);
            caller != nullptr && caller->go_table_for(link) == nullptr) {
            // A call that has ended in a tail call or a longjmp is not seen to return. This one is no deeper.
            const std::uint64_t sp = machine.cpu.read(Register::sp);
            std::erase_if(open_, [&](const OpenCall& each) { return each.at_entry.read(Register::sp) <= sp; });
            ++coverage_->checked_calls;
            OpenCall& call = open_.emplace_back(OpenCall{pc});
            for (const Register reg : preserved_for_c | RegisterSet{Register::lr}) {
                call.at_entry[reg] = machine.cpu.read(reg);
            }
        }
    }
    if (open_.empty()) {
        return;
    }
    const Instruction instruction = decode_at(machine.memory, pc);
    for (const Register reg : instruction.writes& preserved_for_c) {
        open_.back().first_writes.emplace(reg, pc);
    }
    if (instruction.flow == Flow::ret && link.value == open_.back().at_entry.read(Register::lr)) {
        check_return(open_.back(), pc);
        open_.pop_back();
    }
}

void CallsFromC::check_return(const OpenCall& call, Address pc) const {
    constexpr Register assemblers_scratch = x_register(27);
    const Locator& locator = context_->locator;
    for (const auto& write : call.first_writes) {
        const Register reg = write.first;
        if (context_->machine.cpu.read(reg) == call.at_entry.read(reg)) {
            continue;
        }
        context_->log.report({rule_for_changed(reg), write.second, call.entry}, [&] {
            const Address site = Address{call.at_entry.read(Register::lr)} - instruction_size;
            Story story{.message = text("{} is called from C, and does not preserve {}",
                                        locator.locate(call.entry).routine(), name_of(reg)),
                        .location = locator.locate(write.second),
                        .operand = reg,
                        .label = text("{} is first changed here", name_of(reg)),
                        .notes = {text("it still differs at the return, at {}", locator.locate(pc).brief())},
                        .fix = "save it on entry and restore it before RET: C relies on R19-R29, RSP and F8-F15",
                        .calls = describe_calls(locator, call.entry, {&site, 1})};
            if (reg == assemblers_scratch) {
                story.notes.emplace_back("Go's assembler uses R27 by itself, for an address or a large constant");
            } else if (reg == Register::fp) {
                story.notes.emplace_back("the epilogue that Go's assembler gives a leaf with a frame sets R29 as a "
                                         "caller in Go would have it");
            }
            return story;
        });
    }
}

} // namespace abide
