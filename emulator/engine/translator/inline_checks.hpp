// How an observer puts the common path of its checks into generated code.
//
// The observer hears of each block, and of each edge between two blocks, the first time that it is taken. It then says
// whether the edge needs it again. If not, the translator links the two blocks, and the observer's code for the edge
// runs in between. That code only tests whether there is anything to look at, and leaves if there is.
//
// A call of the guest's is also a host `call`, so that the host predicts the return. Each such call has an entry on the
// host's stack, which begins with a `CallEntry`. The observer may make the entries larger, and keep its own record of
// the call there. The stack is emptied whenever generated code leaves between blocks.
#pragma once

#include "emulator/engine/translator/assembler.hpp"

#include <functional>
#include <span>

namespace abide {

struct CallEntry {
    const std::uint8_t* host_return;
    Address return_address;
};

class InlineChecks {
public:
    /// Which translation of a block is meant. The observer chooses both numbers.
    struct BlockName {
        std::uint32_t block = 0;
        std::uint32_t variant = 0; ///< A block is translated once for each.
    };
    /// Makes an exit stub, and returns its address. It may be called more than once.
    using Exit = std::function<const std::uint8_t*()>;

    /// Where generated code has left.
    struct Position {
        enum class Part : std::uint8_t { before_block, in_block, after_block };
        BlockName name;
        Part part = Part::after_block;
        Address pc; ///< Inside a block, the instruction that is about to run. Before one, its start.
    };

    /// How an edge is linked.
    enum class Link : std::uint8_t {
        refused, ///< The observer hears of it each time.
        jump,
        plain_call,   ///< With a bare `CallEntry`.
        checked_call, ///< `emit_edge` pushes all of the entry but the host's return address.
    };

    /// Comes first. What is allocated and written here lasts. The first entry of the stack ends at `stack_top`.
    /// Between two blocks, generated code may call the routine `notify` to have `on_notice` called.
    virtual void attach(x64::Assembler& assembler, std::byte* stack_top, const std::uint8_t* notify) = 0;
    /// The size of that entry, and of those that a checked call makes.
    [[nodiscard]] virtual std::size_t entry_size() const = 0;

    // These concern the block that the observer has last heard of, and the edge that led there.
    [[nodiscard]] virtual BlockName current_block() const = 0;
    /// `plain` is the link that needs no checks. With `is_after_call`, `from` ends in a call that has returned.
    [[nodiscard]] virtual Link classify_edge(BlockName from, Link plain, bool is_after_call) const = 0;
    /// The code must leave rax alone. `refuse` makes the observer hear of the edge after all.
    virtual void emit_edge(BlockName from, const std::uint8_t* refuse) = 0;
    virtual void emit_entry(const Exit& tell_observer) = 0;
    /// Whether `emit_instruction` has anything to do in the block.
    [[nodiscard]] virtual bool checks_instructions() const = 0;
    /// If the block has a shorter form, emits the test for it and returns the jumps that are taken if the test fails.
    virtual std::vector<x64::Jump> emit_test_for_short_form() = 0;
    /// Comes before the instruction's own code. Returns the jumps that are taken if the observer has to hear of it.
    /// From the short form they lead to the long one. `free_flags` must be called before the host's flags change.
    virtual std::vector<x64::Jump> emit_instruction(std::size_t index, bool is_short_form,
                                                    const std::function<void()>& free_flags) = 0;
    /// For a block that ends in `ret`, with the target in rax. The caller then compares that with the entry's.
    /// Returns whether a return that does not match may be linked like any other jump.
    virtual bool emit_return(const std::uint8_t* refuse) = 0;

    /// Generated code is about to run, with no entry but the first. Returns how many more may be pushed.
    virtual std::size_t before_running(bool is_at_start_of_block) = 0;
    /// Tells the observer what generated code has done without it. The innermost entry is at `stack_pointer`.
    /// Inside a block, the instruction has been checked.
    virtual void catch_up(const std::byte* stack_pointer, const Position& position) = 0;
    /// Does what `catch_up`, `Observer::on_instruction` and `before_running` do, for an instruction in a block.
    /// Returns true if it has had to take over the stack's entries. Then `before_running` is still due.
    virtual bool on_instruction(const std::byte* stack_pointer, const Position& position) = 0;
    /// The stack's entries stay as they are, and generated code goes on. `stack_pointer` is as before its call.
    virtual void on_notice(std::byte* stack_pointer) = 0;

protected:
    ~InlineChecks() = default;
};

} // namespace abide
