#include "helpers/still_guest.hpp"

#include "emulator/systems/start_guest.hpp"

namespace abide::test {

std::string bare_program(const std::string& source) {
    const std::string file = write_file("bare.s", ".arch armv9-a\n.globl _start, f, g\n_start:\n" + source + "\n");
    return gcc("bare", {"-g", "-nostdlib", "-static", file});
}

Address address_of(const SymbolTable& symbols, std::string_view label) {
    const auto symbol = std::ranges::find(symbols.all(), label, &Symbol::name);
    REQUIRE_MESSAGE(symbol != symbols.all().end(), label);
    return symbol->address;
}

StillGuest::StillGuest(const std::string& source, Policy checks)
    : policy(std::move(checks)),
      guest_(start_guest(machine, Target::linux_os, {.program = bare_program(source), .arguments = {"bare"}})) {
    for (const Module* module : machine.modules.loaded()) {
        provenance.add(*module);
    }
    enter("_start");
}

Address StillGuest::at(std::string_view label) const {
    return address_of(machine.modules.executable().image->symbols(), label);
}

const Block& StillGuest::block(Address start) {
    Address last = start;
    while (!is_last_of_block(decode_at(machine.memory, last), last)) {
        last = last + instruction_size;
    }
    return blocks.at(start, static_cast<std::uint32_t>(last + instruction_size - start));
}

void StillGuest::enter(std::string_view label) {
    if (const Block& from = tracker.current_block(); from.exit == Flow::call || from.exit == Flow::indirect_call) {
        set(Register::lr, from.end().value);
    }
    tracker.step(block(label));
}

Words StillGuest::findings() {
    log.finish();
    Words told;
    for (const Finding& finding : log.findings()) {
        const Symbol* label = machine.modules.executable().image->symbols().at(finding.story.location.address);
        told.push_back(text("{} at {}", text_of(finding.rule).name, label != nullptr ? label->name : "no label"));
    }
    return told;
}

} // namespace abide::test
