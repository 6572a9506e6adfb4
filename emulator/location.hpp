#pragma once

#include "emulator/machine.hpp"

#include <string>
#include <unordered_set>
#include <vector>

namespace abide {

struct DisassembledLine {
    Address address;
    std::string instruction;
};

/// An instruction in the user's terms. Every part that the image cannot tell is empty.
struct Location {
    Address address;
    Address unslid;
    std::string image;
    std::string function;
    std::uint64_t offset = 0; ///< From the start of the function.
    std::string file;         ///< From the folder where abide was started, if it lies under that.
    Path source_path;         ///< The same file, wherever the guest has gone since.
    std::uint32_t line = 0;
    std::string instruction;
    std::vector<DisassembledLine> surroundings;

    /// "sum.s:9", or failing that "sum_to+0x4", or "libsum.so+0x5d4".
    [[nodiscard]] std::string brief() const;
    /// The function's name, or failing that where the code is.
    [[nodiscard]] std::string routine() const { return function.empty() ? "the code at " + brief() : function; }
};

/// Turns addresses into names.
class Locator {
public:
    /// Files are named from `start_folder`, wherever the guest goes.
    explicit Locator(const Machine& machine, Path start_folder = current_folder())
        : machine_(&machine), start_folder_(std::move(start_folder)) {}

    /// In hand-written code most labels are loops. One that has been called is a routine.
    void note_call_target(Address address) { call_targets_.insert(address.value); }

    [[nodiscard]] Location locate(Address address) const;
    /// The symbol of the routine that holds the address, if any.
    [[nodiscard]] const Symbol* routine_at(Address address) const;
    /// What lies at a data address: "in the stack", "in read-only `table` of prog".
    [[nodiscard]] std::string describe_memory(Address address) const;

private:
    const Machine* machine_;
    Path start_folder_;
    std::unordered_set<std::uint64_t> call_targets_;
};

} // namespace abide
