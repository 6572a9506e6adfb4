#include "abi_checks/code/go_code.hpp"

#include "abi_checks/code/ranges.hpp"

#include <algorithm>

namespace abide {
namespace {

/// These packages may use Go's register convention, change g and switch stacks.
bool belongs_to_runtime(std::string_view file_in_library) {
    constexpr std::array packages{"runtime/", "internal/", "reflect/", "syscall/", "sync/atomic/"};
    return std::ranges::any_of(packages, [&](const char* package) { return file_in_library.starts_with(package); });
}

std::string file_of(const GoTable& table, const Symbol& function) {
    return table.line_at(function.address).value_or(SourceLine{}).file;
}

/// The folder of the standard library's sources. Empty after -trimpath.
std::string library_folder(const GoTable& table) {
    const auto known = std::ranges::find(table.functions(), "runtime.goexit", &Symbol::name);
    const std::string file = known != table.functions().end() ? file_of(table, *known) : "";
    return file.substr(0, file.rfind("runtime/"));
}

} // namespace

std::vector<AddressRange> GoCode::add(const Module& module, const Policy& policy) {
    const GoTable* table = policy.enabled ? module.image->go_table() : nullptr;
    if (table == nullptr) {
        return {};
    }
    const std::string library = library_folder(*table);
    std::vector<AddressRange> ranges;
    for (const Symbol& function : table->functions()) {
        const std::string file = table->is_assembly(function) ? file_of(*table, function) : "";
        const bool is_trusted = file.starts_with(library) && (belongs_to_runtime(file.substr(library.size())) ||
                                                              (!library.empty() && !policy.check_runtime_libraries));
        if (file.ends_with(".s") && !is_trusted) {
            const AddressRange range = module.slid({function.address, function.address + function.size});
            routines_[range.start] = {range, table->declaration_of(function)};
            ranges.push_back(range);
        }
    }
    return few_ranges(joined(std::move(ranges), 0));
}

GoRoutine* GoCode::routine_at(Address address) {
    const auto above = routines_.upper_bound(address);
    return above != routines_.begin() && std::prev(above)->second.range.contains(address) ? &std::prev(above)->second
                                                                                          : nullptr;
}

} // namespace abide
