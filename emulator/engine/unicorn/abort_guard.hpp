// Unicorn calls abort() where it meets something that it does not expect. It is kept from the reserved encodings that
// are known to do that, and this guard is for any other way that a guest may find.
#pragma once

#include <csignal>
#include <functional>

namespace abide {

/// Returns false if `work` aborted. Whatever it was using is then in no state to be used or freed.
bool survive_abort(const std::function<void()>& work);

/// `handler` gets SIGABRT from now on when another process sends it.
void forward_sent_aborts(void (*handler)(const siginfo_t&));

} // namespace abide
