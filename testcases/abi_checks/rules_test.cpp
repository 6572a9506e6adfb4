// Each family of rules, called directly. The evidence that it gets is made up, first harmless and then not.
#include "helpers/still_guest.hpp"

#include "abi_checks/rules/code_flush.hpp"
#include "abi_checks/rules/hardening.hpp"
#include "abi_checks/rules/rules.hpp"
#include "abi_checks/rules/variant_pcs.hpp"

namespace abide::test::judging {
namespace {

constexpr Register x19 = x_register(19);

/// A guest in which `f` has just been called.
struct InF : StillGuest {
    explicit InF(const std::string& body, Policy checks = {})
        : StillGuest("bl f\nback: brk #0\nf: " + body, std::move(checks)) {
        enter("f");
    }

    void check_access(std::string_view label) const {
        const MemoryAccess access = step_at(label).instruction.memory.value_or(MemoryAccess{});
        check_stack_access(scene(), at(label), access, access.range(machine.cpu, at(label)),
                           machine.cpu.read_address(Register::sp));
    }
};

} // namespace

TEST_CASE("preservation blames the write for a register, and the return for sp") {
    InF guest("nop\nspoil: mov x19, #1\nout: ret");
    CHECK(check_preservation(guest.scene(), guest.block("f"), {}));
    CHECK(guest.findings().empty());
    guest.set(x19, 1);
    const Scene lower{guest.run, guest.scene().stack, guest.block("back"), guest.sp() - 16};
    check_preservation(lower, guest.block("f"), {.registers = {x19}});
    CHECK_EQ(guest.findings(), Words{"callee-saved-gpr at spoil", "sp-restored at out"});
}

TEST_CASE("a stray return is blamed on the write of x30, unless the user allows it") {
    for (const bool is_allowed : {false, true}) {
        InF guest("nop\nspoil: mov x30, x0\nret",
                  {.allowances = std::vector<Allowance>(is_allowed ? 1 : 0, {Rule::return_address})});
        CHECK_EQ(report_bad_return(guest.scene(), guest.block("f"), Address{8}), !is_allowed);
        CHECK_EQ(guest.findings(), is_allowed ? Words{} : Words{"return-address at spoil"});
    }
}

TEST_CASE("a misaligned sp is blamed on the instruction that misaligned it") {
    InF guest("sub sp, sp, #16\nodd: sub sp, sp, #8\nuse: str x0, [sp]\nret");
    CHECK_FALSE(trace_misalignment(guest.scene(), guest.at("odd"), guest.sp() - 16).instruction);
    report_misaligned_access(guest.scene(), guest.at("use"), guest.sp() - 24);
    CHECK_EQ(guest.findings(), Words{"sp-aligned-access at odd"});
}

TEST_CASE("a store below sp is an error unless it lies in the platform's red zone") {
    for (const Platform& platform : {linux_platform, apple_platform}) {
        InF guest("nop\nnear: str x0, [sp, #-128]\nfar: str x0, [sp, #-136]\nret", {.platform = platform});
        guest.check_access("near");
        guest.check_access("far");
        CHECK_EQ(guest.findings(), Words{platform.red_zone == 0 ? "below-sp-write at near" : "below-sp-write at far"});
    }
}

TEST_CASE("what waits in the red zone is lost at a call") {
    InF guest("nop\nstore: str x0, [sp, #-8]\nload: ldr x0, [sp, #-8]\nbl g\ng: ret", {.platform = apple_platform});
    guest.check_access("store");
    guest.check_access("load");
    CHECK(guest.findings().empty());
    note_call_over_red_zone(guest.scene(), guest.block("f"));
    guest.check_access("load");
    CHECK_EQ(guest.findings(), Words{"red-zone-across-call at store"});
}

TEST_CASE("a callee may store into its caller's frame, but not over a saved register") {
    InF guest("stp x29, x30, [sp, #-32]!\nbl g\ng: str x0, [x1]\nret");
    guest.move_sp(-32);
    guest.enter("g");
    check_store_over_saves(guest.scene(), guest.at("g"), {guest.sp() + 16, guest.sp() + 32});
    CHECK(guest.findings().empty());
    check_store_over_saves(guest.scene(), guest.at("g"), {guest.sp() + 15, guest.sp() + 16});
    CHECK_EQ(guest.findings(), Words{"saved-slot-overwrite at g"});
}

TEST_CASE("a fault is sp's if the access is meant for the stack, and sp has left it") {
    InF guest("nop\nspoil: mov sp, x0\nuse: str x0, [sp]\nret");
    CHECK_FALSE(check_faulting_access(guest.scene(), guest.at("use")));
    guest.set(Register::sp, 16);
    CHECK(check_faulting_access(guest.scene(), guest.at("use")));
    CHECK_EQ(guest.findings(), Words{"sp-in-bounds at spoil"});
}

TEST_CASE("a reserved register is an error on its platform, and a warning in code that should be portable to it") {
    for (const bool is_apple : {true, false}) {
        InF guest("mov x18, #1\nret",
                  is_apple ? Policy{.platform = apple_platform} : Policy{.also_for = apple_platform});
        report_reserved_register(guest.scene(), guest.at("f"));
        REQUIRE_EQ(guest.findings(), Words{"platform-register at f"});
        CHECK_EQ(guest.log.findings()[0].severity, is_apple ? Severity::error : Severity::warning);
    }
}

TEST_CASE("an undefined value gives one finding, at the first instruction that computes with it") {
    InF guest("nop\nfirst: add x0, x9, #1\nuse: cbz x0, use\nret");
    const Event& entry = guest.run.events.at(Event::Kind::entry, guest.at("f"));
    const Undefined value{1, {.event = &entry, .first_reader = guest.at("first"), .reg = x_register(9)}};
    for (int round = 0; round < 2; ++round) {
        report_undefined(guest.scene(), value, {.instruction = guest.at("use"), .reg = Register::x0});
    }
    CHECK_EQ(guest.findings(), Words{"unpassed-register-use at first"});
}

TEST_CASE("a secret is reported where it decides something") {
    InF guest("add x0, x0, #1\nuse: ldr x0, [x0]\nret");
    const Event key{.kind = Event::Kind::secret, .secret = "key"};
    report_secret(guest.scene(), {1, {.event = &key, .first_reader = guest.at("f")}},
                  {.kind = Use::Kind::address, .instruction = guest.at("use"), .reg = Register::x0});
    REQUIRE_EQ(guest.findings(), Words{"secret-dependence at use"});
    CHECK_EQ(guest.log.findings()[0].story.message, "the secret key decides an address in f");
}

TEST_CASE("a bool has to be 0 or 1 in its own eight bits") {
    InF guest("ret");
    const TypeRef type = scalar_type(Type::Kind::boolean, "bool", 1);
    const Piece piece{.reg = Register::x0, .size = 1, .room = 8};
    const Use use{.kind = Use::Kind::result, .instruction = guest.at("f"), .piece = &piece};
    check_narrow_integer(guest.scene(), *type, 0x101, false, use);
    CHECK(guest.findings().empty());
    check_narrow_integer(guest.scene(), *type, 2, false, use);
    CHECK_EQ(guest.findings(), Words{"bool-value at f"});
}

TEST_CASE("an access has to stay within its heap block, or its buffer") {
    InF guest("nop\nto_heap: strb w0, [x1]\nto_buffer: strb w0, [x2]\nret");
    const Address start = guest.sp() - 256;
    const AddressRange room{start - 16, start + 32};
    guest.run.heap.add({{start, start + 10}, room});
    const GivenBuffers buffers{
        {{.name = "out", .bytes = {start, start + 10}, .neighbourhood = room, .origin = start, .rows = {.width = 10}}}};
    guest.run.buffers = &buffers;
    for (const std::uint64_t offset : {9U, 10U}) {
        CHECK(guest.findings().empty());
        check_heap_access(guest.scene(), guest.at("to_heap"), true, {start + offset, start + offset + 1});
        check_buffer_access(guest.scene(), guest.at("to_buffer"), true, {start + offset, start + offset + 1});
    }
    CHECK_EQ(guest.findings(), Words{"heap-bounds at to_heap", "buffer-bounds at to_buffer"});
}

TEST_CASE("a variant convention asks for as much of a vector as it names") {
    for (const Convention* convention : {&vector_pcs, &sve_pcs}) {
        InF guest("nop\nvector: movi v16.2d, #0\npredicate: ptrue p4.b\nret");
        const VariantCall call(guest.scene(), *convention);
        guest.machine.cpu.write_whole(v_register(24), {0, 1});
        guest.machine.cpu.write_predicate(p_register(4), {1});
        check_variant_return(guest.scene(), call);
        CHECK_EQ(guest.findings(), convention == &sve_pcs ? Words{"variant-pcs-saved at predicate"} : Words{});
        guest.machine.cpu.write_whole(v_register(16), {0, 1});
        check_variant_return(guest.scene(), call);
        CHECK_EQ(guest.findings().back(), "variant-pcs-saved at vector");
    }
}

TEST_CASE("the core's faults are told as a missing pad or an unbalanced signature") {
    InF guest("pacibsp\nother: autia x0, x1\ncheck: autiasp\nret\ng: ret");
    Fault fault{.kind = Fault::Kind::failed_authentication, .pc = guest.at("other")};
    CHECK_FALSE(is_about_signed_link(guest.scene(), fault));
    fault.pc = guest.at("check");
    CHECK(is_about_signed_link(guest.scene(), fault));
    report_unbalanced_signing(guest.scene(), fault);
    report_missing_pad(guest.scene(), {.kind = Fault::Kind::missing_landing_pad, .pc = guest.at("g")});
    CHECK_EQ(guest.findings(), Words{"pac-balanced at check", "bti-landing-pad at g"});
}

TEST_CASE("stale code is blamed on the branch to it") {
    InF guest("nop\njump: br x0\ng: ret");
    report_stale_code(guest.scene(), {guest.at("g"), 0xd503201f});
    REQUIRE_EQ(guest.findings(), Words{"code-not-flushed at jump"});
    CHECK(guest.log.findings()[0].story.notes[0].ends_with("was `nop` when it last ran, and is now `ret`"));
}

TEST_CASE("Go's assembly may touch its arguments and results, and has to store the results") {
    InF guest("nop\nstore: str x0, [sp, #24]\nout: ret");
    const GoRoutine routine{{guest.at("f"), guest.at("out") + instruction_size}};
    const GoDeclaration declaration{.size = 16, .results = 8};
    GoCall call{&routine, &declaration, guest.at("back"), RegisterFlow(guest.machine.cpu)};
    call.entry_values.back() = guest.sp().value;
    const MemoryAccess store{.writes = true, .base = Register::sp};
    check_go_frame_access({guest.run, call, guest.at("store")}, store, {guest.sp() + 16, guest.sp() + 24});
    CHECK(guest.findings().empty());
    check_go_results({guest.run, call, guest.at("out")});
    check_go_frame_access({guest.run, call, guest.at("store")}, store, {guest.sp() + 24, guest.sp() + 32});
    CHECK_EQ(guest.findings(), Words{"result-set at out", "caller-frame-write at store"});
}

} // namespace abide::test::judging
