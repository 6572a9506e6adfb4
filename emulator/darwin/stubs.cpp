#include "emulator/darwin/stubs.hpp"

#include "emulator/darwin/libsystem.hpp"
#include <algorithm>

namespace abide::darwin {
namespace {

constexpr std::array<std::uint32_t, 8> stub_code{
    0xd4001001, // svc #0x80
    0xd65f03c0, // ret
    0xa9bf7bfd, // stp x29, x30, [sp, #-16]!
    0x910003fd, // mov x29, sp
    0xd63f0200, // blr x16
    0xa8c17bfd, // ldp x29, x30, [sp], #16
    0xd4001001, // svc #0x80
    0xd65f03c0, // ret
};
constexpr std::array<std::uint32_t, 2> non_local_jump_code{
    0x9100021f, // mov sp, x16
    0xd61f03c0, // br x30
};
constexpr std::uint64_t stub_size = sizeof stub_code;
/// Room for the largest variable.
constexpr std::uint64_t variable_size = page_size;

class LibSystemImage final : public Image {
public:
    LibSystemImage() {
        const AddressRange code = pages_of({}, (libsystem().functions.size() + 1) * stub_size);
        plan_.segments = {
            {.range = code, .permissions = {.read = true, .execute = true}},
            {.range = {code.end, code.end + libsystem().variables.size() * variable_size}, .permissions = read_write}};
    }

    [[nodiscard]] const Path& path() const override { return path_; }
    [[nodiscard]] const LoadPlan& plan() const override { return plan_; }
    [[nodiscard]] const DebugInfo& debug_info() const override { return debug_info_; }
    [[nodiscard]] std::vector<Address> function_starts() const override { return {}; }
    [[nodiscard]] const SymbolTable& symbols() const override {
        if (!symbols_) {
            std::vector<Symbol> all;
            const auto add = [&](std::string_view name, Address address, std::uint64_t size, bool is_code) {
                all.push_back({name, address, size, address + size, Visibility::global, is_code, is_code});
            };
            for (const Export* function : libsystem().functions) {
                add(function->name(), {all.size() * stub_size}, stub_size, true);
            }
            add("longjmp", {all.size() * stub_size}, sizeof non_local_jump_code, true);
            Address next = plan_.segments.back().range.start;
            for (const Export* variable : libsystem().variables) {
                add(variable->name(), std::exchange(next, next + variable_size), variable_size, false);
            }
            symbols_.emplace(std::move(all));
        }
        return *symbols_;
    }

private:
    Path path_ = libsystem_install_name;
    LoadPlan plan_;
    DebugInfo debug_info_{{}};
    mutable std::optional<SymbolTable> symbols_;
};

} // namespace

void Stubs::map() {
    AddressSpace& memory = guest_->machine.memory;
    auto image = std::make_unique<LibSystemImage>();
    const LoadPlan& plan = image->plan();
    const Address start = memory.find_free(plan.pages().size(), guest_->layout.mappings_top, darwin_page_size);
    code_ = {start, start + libsystem().functions.size() * stub_size};
    data_ = start + plan.segments.back().range.start.value;
    memory.map({start, start + plan.pages().size()}, read_write);
    for (Address stub = start; stub < code_.end; stub = stub + stub_size) {
        memory.write(stub, stub_code);
    }
    memory.write(non_local_jump(), non_local_jump_code);
    memory.protect({start, data_}, plan.segments.front().permissions);
    guest_->machine.add_module({std::move(image), start.value, true});
}

Address Stubs::address_of(std::string_view name) const {
    // A suffix such as $DARWIN_EXTSN selects between standards, in points that do not arise here.
    name = name.substr(0, name.find('$'));
    const auto index_in = [&](const std::vector<const Export*>& list) {
        return static_cast<std::size_t>(std::ranges::find(list, name, &Export::name) - list.begin());
    };
    if (const std::size_t index = index_in(libsystem().functions); index < libsystem().functions.size()) {
        return code_.start + index * stub_size;
    }
    const std::size_t index = index_in(libsystem().variables);
    return index < libsystem().variables.size() ? data_ + index * variable_size : Address{};
}

Address Stubs::start_of(Address inside) {
    return inside.rounded_down(stub_size);
}

const Export* Stubs::entered_at(Address address) const {
    const std::uint64_t offset = address - code_.start;
    return contains(address) && offset % stub_size == 0 ? libsystem().functions[offset / stub_size] : nullptr;
}

Address Stubs::stand_in_for(AbsentSymbol symbol) {
    AddressSpace& memory = guest_->machine.memory;
    if (const auto known = std::ranges::find(absent_, symbol, [](const auto& entry) { return entry.second; });
        known != absent_.end()) {
        return known->first;
    }
    const Address page = memory.find_free(page_size, guest_->layout.mappings_top);
    memory.map(pages_of(page, page_size), {});
    absent_.emplace(page, symbol);
    return page;
}

const AbsentSymbol* Stubs::absent_at(Address address) const {
    const auto found = absent_.find(address.rounded_down(page_size));
    return found != absent_.end() ? &found->second : nullptr;
}

} // namespace abide::darwin
