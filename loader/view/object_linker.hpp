// Links objects in memory, as far as reading their code needs it. Unlike a real link it cannot fail for a symbol that
// is missing or defined twice, and it needs no toolchain. A missing symbol becomes an import. Of two definitions, each
// object sees its own, and the others see the first.
#pragma once

#include "loader/view/code_view.hpp"

#include <unordered_map>

namespace abide {

/// The ways in which a relocation goes into an instruction or into data, in either format.
enum class Patch : std::uint8_t {
    branch,
    page,         ///< Of `adrp`.
    page_offset,  ///< Of an `add`, a load or a store.
    near_address, ///< Of `adr`, or of a load of a literal.
    pointer,
    absolute_32,
    relative_16,
    relative_32,
    relative_64,
};

class ObjectLinker {
public:
    using LastStep = std::function<void()>;
    /// The sections end here, within the reach of `adrp` and of a 32-bit offset. What has no bytes in a file, such as
    /// .bss, lies from here on.
    static constexpr Address nowhere{2 * gibibyte - mebibyte};

    /// Adds an object, or the members of an archive. Throws an Error if they are not for AArch64, or for another
    /// system than those before. `name` is for messages.
    void add(const Path& path, const std::string& name);
    /// The files that have been added so far.
    [[nodiscard]] std::deque<CodeFile>& files() { return view_->files; }
    std::unique_ptr<CodeView> finish();

    // For the readers of the formats.

    [[nodiscard]] CodeView& view() { return *view_; }
    Address allocate(std::uint64_t size, const std::string& file);
    void define(const Symbol& symbol);
    /// Only in the last step, when every object has defined its symbols.
    Address address_of(std::string_view name);
    /// The address of a pointer to the target, as in a global offset table.
    Address slot_for(Address target);
    /// `bytes` run from `place` to the end of its section.
    void patch(Patch kind, Address place, std::span<std::byte> bytes, Address target);

private:
    void add_object(std::span<const std::byte> bytes, const std::string& name);

    std::unique_ptr<CodeView> view_ = std::make_unique<CodeView>();
    Address end_{0x10'0000};
    std::vector<Symbol> symbols_;
    std::unordered_map<std::string_view, Address> globals_;
    std::unordered_map<std::uint64_t, Address> slots_;
    std::vector<LastStep> last_steps_;
};

} // namespace abide
