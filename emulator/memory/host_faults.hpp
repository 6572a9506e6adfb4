// The host's SIGSEGV and SIGBUS, where they come from an access to guest memory. There are three causes:
//
// - A store to a page that is write-protected for the journal, or because it holds translated code. The address space
//   lifts the protection, and the store is made again.
// - A fault of the guest's in generated code. The translator takes it.
// - An access of abide's own past the end of a mapped file, which a guest can arrange at will. The page is replaced
//   by one of zeros, and abide lives.
#pragma once

#include <csignal>
#include <cstddef>

namespace abide {

/// Takes the faults of the code that it runs.
class FaultCatcher {
public:
    /// Returns false if the fault is not its own. Otherwise the thread goes on with the changed `context`.
    virtual bool catch_fault(const siginfo_t& info, ucontext_t& context) = 0;
    /// Until the next call, and for this host thread. May be null.
    static void install(FaultCatcher* catcher);

protected:
    ~FaultCatcher() = default;
};

/// Installs the handler of both signals.
void handle_host_faults();
/// `handler` gets either signal from now on when another process sends it.
void forward_sent_faults(void (*handler)(const siginfo_t&));

/// Touches the page, and says whether it had a file's contents behind it.
bool page_has_contents(const std::byte* page);

/// A page that has been replaced by zeros since the last call, if any.
const std::byte* take_page_without_contents();

} // namespace abide
