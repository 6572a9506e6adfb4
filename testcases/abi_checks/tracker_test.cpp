// The call tracker by itself: what it makes of each way from one block to the next.
#include "helpers/still_guest.hpp"

namespace abide::test::tracking {
namespace {

constexpr Register x19 = x_register(19);
const std::string calls_f = "bl f\nback: brk #0\n";

} // namespace

TEST_CASE("a call opens a frame, and its return closes it") {
    StillGuest guest(calls_f + "f: cbz x0, out\nnop\nout: ret");
    guest.enter("f");
    CHECK_EQ(guest.tracker.last_step().edge, EdgeKind::call);
    const Frame& frame = guest.tracker.top_frame();
    CHECK_EQ(frame.depth, 1);
    CHECK_EQ(frame.call_class, CallClass::public_call);
    CHECK_EQ(frame.return_address, guest.at("back"));
    CHECK_EQ(frame.entry_sp, guest.sp());
    guest.enter("out");
    CHECK_EQ(guest.tracker.last_step().edge, EdgeKind::within_routine);
    guest.enter("back");
    CHECK(guest.tracker.top_frame().is_root());
    CHECK_EQ(guest.coverage.checked_calls, 1);
    CHECK(guest.findings().empty());
}

TEST_CASE("a register's value is taken before its first write, and compared at the return") {
    for (const bool is_restored : {true, false}) {
        StillGuest guest(calls_f + "f: mov x9, x19\nspoil: mov x19, #1\nb out\nout: mov x19, x10\nret");
        guest.set(x19, 7);
        guest.enter("f");
        guest.set(x19, 1);
        guest.enter("out");
        CHECK_EQ(guest.scene().entry_value(1, x19), 7);
        CHECK_EQ(guest.scene().stack.top_writes().size(), 1);
        guest.set(x19, is_restored ? 7 : 8);
        guest.enter("back");
        CHECK_EQ(guest.findings().size(), is_restored ? 0 : 1);
    }
}

TEST_CASE("a tail call renews the frame for the new routine") {
    StillGuest guest(calls_f + "f: b g\ng: ret");
    guest.enter("f");
    guest.enter("g");
    CHECK_EQ(guest.tracker.last_step().edge, EdgeKind::tail_call);
    CHECK_EQ(guest.tracker.top_frame().depth, 1);
    CHECK_EQ(guest.tracker.top_frame().entry->start, guest.at("g"));
    CHECK_EQ(guest.tracker.top_frame().return_address, guest.at("back"));
}

TEST_CASE("what a private helper changes is charged to its caller") {
    StillGuest guest(calls_f + "f: mov x9, x30\nbl helper\nresume: ret x9\nhelper: mov x19, #1\nret");
    guest.set(x19, 7);
    guest.enter("f");
    guest.enter("helper");
    CHECK_EQ(guest.tracker.top_frame().call_class, CallClass::private_call);
    guest.set(x19, 1);
    guest.enter("resume");
    CHECK(guest.log.findings().empty());
    CHECK(guest.tracker.top_frame().written.contains(x19));
    guest.enter("back");
    CHECK_EQ(guest.findings(), Words{"callee-saved-gpr at helper"});
}

TEST_CASE("a return with another sp to an outer frame's return address is a non-local exit") {
    StillGuest guest(calls_f + "f: stp x29, x30, [sp, #-16]!\nbl g\nbrk #0\ng: ldr x30, [x0]\nmov sp, x1\nret");
    guest.enter("f");
    guest.move_sp(-16);
    guest.enter("g");
    CHECK_EQ(guest.tracker.top_frame().depth, 2);
    guest.move_sp(16);
    guest.set(Register::lr, guest.at("back").value);
    guest.enter("back");
    CHECK(guest.tracker.top_frame().is_root());
    CHECK(guest.findings().empty());
}

} // namespace abide::test::tracking
