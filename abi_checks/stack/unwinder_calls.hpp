// unwind-info in a run. For an exception, a cancellation or a backtrace, libgcc's unwinder asks _Unwind_Find_FDE for
// the table of each frame that it comes to. If that frame is hand-written, abide compares the table with the calls that
// are really open. So a frame that the unwinder never reaches gives no finding.
#pragma once

#include "abi_checks/rules/scene.hpp"
#include "loader/view/code_view.hpp"

namespace abide {

class UnwinderCalls {
public:
    /// Returns whether the module holds the unwinder.
    bool add(const Module& module);
    [[nodiscard]] bool is_entry(Address block) const { return std::ranges::count(entries_, block) != 0; }
    /// For a block that is an entry, and is about to run.
    void on_entry(const Scene& scene);

private:
    /// Null if the file can no longer be read.
    const CodeView* view_of(const Module& module);

    std::vector<Address> entries_;
    std::map<const Module*, std::unique_ptr<CodeView>> views_;
};

} // namespace abide
