#include "harness/code_coverage.hpp"

#include "abi_checks/code/reach.hpp"
#include "abi_checks/dynamic/checker.hpp"

namespace abide {

RoutineCoverage coverage_of_routine(const Checker& checker, const Locator& locator, std::string name, Address entry,
                                    bool lists_reached) {
    const std::set<Address> all = instructions_of(checker.scene().context.machine, locator, entry);
    RoutineCoverage coverage{std::move(name), entry, all.size(), checker.has_run(entry)};
    for (const Address instruction : all) {
        if (const bool was_reached = checker.has_run(instruction); lists_reached || !was_reached) {
            coverage.instructions.push_back({locator.locate(instruction), was_reached});
            coverage.instructions.back().location.surroundings.clear();
        }
    }
    return coverage;
}

std::vector<RoutineCoverage> coverage_of_assembly(const Checker& checker, const Locator& locator) {
    const RuleContext& context = checker.scene().context;
    std::vector<RoutineCoverage> routines;
    for (const Module* module : context.machine.modules.loaded()) {
        const SymbolTable& symbols = module->image->symbols();
        for (const Symbol& symbol : symbols.all()) {
            // Other labels are loops, or helpers that count with the routines that call them.
            const bool is_routine = symbol.in_code &&
                                    (symbol.typed_function || symbol.visibility != Visibility::local) &&
                                    symbols.at(symbol.address) == &symbol;
            const Address entry = module->slid(symbol.address);
            if (is_routine && context.provenance.origin_of(entry).author == Author::person) {
                routines.push_back(coverage_of_routine(checker, locator, std::string(symbol.name), entry, true));
            }
        }
    }
    std::erase_if(routines, [](const RoutineCoverage& each) { return each.size == 0; });
    return routines;
}

} // namespace abide
