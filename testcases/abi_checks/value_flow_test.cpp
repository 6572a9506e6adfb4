// The flow of undefined values by itself: through registers, through the stack, and across calls.
#include "helpers/still_guest.hpp"

namespace abide::test::flowing {
namespace {

constexpr Register x9 = x_register(9);

void compute(StillGuest& guest, RegisterFlow& registers, std::string_view label) {
    const Step step = guest.step_at(label);
    registers.compute(step, guest.at(label), registers.outcome_of(step));
}

/// Shows the flow each instruction of the tracker's block.
void follow_block(StillGuest& guest) {
    const Scene scene = guest.scene();
    Address pc = scene.block.start;
    for (const Step* step : scene.block.steps) {
        const auto& access = step->instruction.memory;
        guest.tracker.values().step(scene, *step, pc, access ? access->range(scene.cpu(), pc) : AddressRange{});
        pc = pc + instruction_size;
    }
}

/// `int f(int n)`, and `void g(void)`.
Policy with_prototypes() {
    const TypeRef integer = scalar_type(Type::Kind::integer, "int", 4, true);
    return {.prototypes = {{"f", integer, {{"n", integer}}}, {"g", std::make_shared<Type>(), {}}}};
}

} // namespace

TEST_CASE("undefined bits follow the data, and a defined value can settle them") {
    StillGuest guest("copy: mov x1, x0\nsum: add x2, x1, #1\nmask: and x3, x1, x4\ntest: cmp x2, #0\n"
                     "move_sp: sub sp, sp, #16\nclear: mov x1, #0\nret");
    const Event event;
    RegisterFlow registers(guest.machine.cpu);
    registers.set(Register::x0, {0x100, {.event = &event}});
    compute(guest, registers, "copy");
    CHECK((registers.bits(Register::x1) == 0x100));
    compute(guest, registers, "sum");
    CHECK((registers.bits(x_register(2)) == (low_bits(64) & ~Bits{0xff})));
    const Taint taint = registers.taint(x_register(2));
    CHECK_EQ(taint.event, &event);
    CHECK_EQ(taint.first_copy, guest.at("copy"));
    CHECK_EQ(taint.first_reader, guest.at("sum"));
    for (const std::uint64_t mask : {0xffU, 0xfffU}) {
        guest.set(x_register(4), mask);
        compute(guest, registers, "mask");
        CHECK((registers.bits(x_register(3)) == (mask & 0x100)));
    }
    compute(guest, registers, "test");
    compute(guest, registers, "move_sp");
    CHECK(registers.has_undefined_bits(Register::nzcv));
    compute(guest, registers, "clear");
    CHECK_FALSE(registers.has_undefined_bits(Register::x1));
}

TEST_CASE("the stack's shadow keeps a mark for each bit") {
    const Event event;
    ShadowMemory memory;
    const Address top{0x10000};
    memory.cover({top - 0x1000, top});
    memory.undefine({top - 32, top}, {.event = &event});
    memory.define({top - 16, top - 12});
    CHECK(memory.is_defined({top - 16, top - 12}));
    CHECK(memory.is_defined({top - 64, top - 32}));
    CHECK((memory.get({top - 16, top - 8}).bits == 0xffff'ffff'0000'0000));
    CHECK_EQ(memory.get({top - 16, top - 8}).taint.event, &event);
    memory.set({top - 16, top - 15}, {0x80, {.event = &event}});
    CHECK((memory.get({top - 16, top - 12}).bits == 0x80));
}

TEST_CASE("a routine starts with only its arguments defined") {
    StillGuest guest("mov w0, #1\nbl f\nbrk #0\nf: cmp w0, #0\nwide: cbz x0, f\nret", with_prototypes());
    follow_block(guest);
    guest.enter("f");
    const RegisterSet undefined = guest.tracker.values().undefined_registers();
    CHECK((undefined & RegisterSet{Register::x0, Register::x1, x9, x_register(19), Register::fp, Register::lr}) ==
          RegisterSet{Register::x0, Register::x1, x9, x_register(19)});
    follow_block(guest);
    CHECK_EQ(guest.findings(), Words{"narrow-argument-bits at wide"});
}

TEST_CASE("a call leaves undefined what its callee's convention does not preserve") {
    for (const std::string mark : {"", ".variant_pcs g\n"}) {
        Policy policy = with_prototypes();
        policy.strict = true;
        StillGuest guest(mark + "mov x9, #1\nmovi v16.2d, #0\nbl g\nback: cbz x9, back\ng: ret", policy);
        follow_block(guest);
        guest.enter("g");
        follow_block(guest);
        guest.enter("back");
        const RegisterSet undefined = guest.tracker.values().undefined_registers();
        CHECK(undefined.contains(x9));
        CHECK_FALSE(undefined.contains(x_register(19)));
        CHECK_EQ(undefined.contains(v_register(16)), mark.empty());
        follow_block(guest);
        CHECK_EQ(guest.findings(), Words{"caller-saved-use at back"});
    }
}

TEST_CASE("each callee gets the convention of its mark and its prototype") {
    Signature signature(with_prototypes().prototypes.front(), linux_platform);
    CHECK_EQ(&convention_of({}, nullptr), &standard_pcs);
    CHECK_EQ(&convention_of({}, &signature), &standard_pcs);
    CHECK_EQ(&convention_of({.is_variant_pcs = true}, nullptr), &unknown_variant_pcs);
    CHECK_EQ(&convention_of({.is_variant_pcs = true}, &signature), &vector_pcs);
    signature.layout.uses_sve_pcs = true;
    CHECK_EQ(&convention_of({}, &signature), &sve_pcs);
    for (const Convention& each : {standard_pcs, vector_pcs, sve_pcs, unknown_variant_pcs, go_abi0}) {
        CHECK_FALSE(each.scratch.intersects(each.callee_saved | each.whole_vectors));
    }
}

} // namespace abide::test::flowing
