#include "harness/routine/session.hpp"

#include "harness/routine/callbacks.hpp"
#include "harness/routine/driver.hpp"
#include "harness/routine/given_secrets.hpp"
#include "harness/routine/sve_registers.hpp"

#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t start_up_instructions = 2'000'000'000;

/// Null if there is none. A global one comes before a static one.
Address find_label(const Module& program, std::string_view name) {
    const auto symbols = program.image->symbols().all();
    auto found = std::ranges::find_if(
        symbols, [&](const Symbol& each) { return each.name == name && each.visibility != Visibility::local; });
    found = found != symbols.end() ? found : std::ranges::find(symbols, name, &Symbol::name);
    return found != symbols.end() ? program.slid(found->address) : Address{};
}

Address address_of_label(const Module& program, std::string_view name) {
    const Address address = find_label(program, name);
    if (!address) {
        throw Error(program.name(), "has lost its symbols", "take -s out of --cflags and --ldflags");
    }
    return address;
}

} // namespace

struct Session::Loaded : CheckedProcess {
    using CheckedProcess::CheckedProcess;

    PlacedInput placed{machine};
    std::map<std::string, Address> symbols;
    std::pair<std::string, Address> last_routine;
    bool is_last_routine_sve = false;
    std::vector<std::pair<std::string, TypeRef>> callbacks; ///< For each shim in use, its function and the type.
    Address driver;
    Address table;
    Address last_sp;
    std::optional<CpuState> first_registers;
    std::uint64_t first_supervisor_calls = 0;
    bool is_calling = false;   ///< The routine runs, and not the start-up or fflush.
    bool needs_restart = true; ///< The checker no longer knows where the guest is.
    bool is_spoilt = false;    ///< The guest has ended, or may have stopped with a lock held.
};

Session::Session(const BuiltProgram& program, ProcessOptions process, std::optional<Policy> policy, Watchers watchers)
    : program_(&program), process_(std::move(process)), policy_(std::move(policy)),
      vector_size_(cpu_for(program.target, *process_.cpu).first_vector_size()), watchers_(std::move(watchers)) {
    process_.program = program.executable;
    process_.arguments = {program.executable};
    process_.libraries = program.libraries;
    process_.confined = true;
    process_.seeded_entropy = true;
    process_.limits.instructions = start_up_instructions;
    std::erase_if(process_.environment, [](const std::string& variable) {
        return !variable.starts_with("LD_LIBRARY_PATH=") && !variable.starts_with("DYLD_");
    });
    if (policy_) {
        policy_->platform = platform_of(program.target);
        policy_->assembled_code = program.assembled_code;
        policy_->check_every_instruction = true;
    }
    load();
}

Session::~Session() = default;

[[gnu::noinline]] void Session::load() {
    loaded_.reset();
    Watchers watchers = watchers_;
    if (watchers.on_trace) {
        watchers.on_trace = [this](const TraceEvent& event) {
            loaded_->is_calling ? watchers_.on_trace(event) : void();
        };
    }
    loaded_ =
        std::make_unique<Loaded>(program_->target, *process_.cpu, policy_ ? &*policy_ : nullptr, std::move(watchers));
    loaded_->start(process_);
    Machine& machine = loaded_->machine;
    loaded_->driver = address_of_label(machine.modules.executable(), driver_symbol);
    loaded_->table = address_of_label(machine.modules.executable(), routine_table_symbol);
    if (!loaded_->guest->run_to(loaded_->driver)) {
        if (const auto& ending = loaded_->guest->ending;
            ending && ending->kind == Ending::Kind::limit_reached && ending->limit == Limit::memory) {
            throw Error("the program", "needs more memory than its limit before it has started",
                        "look for a huge .skip, .space or array");
        }
        throw Error(program_->executable.filename(), "the program ends before a routine can be called",
                    "look for a constructor that exits or crashes");
    }
    machine.memory.map(call_stack, read_write, {.reserves_swap = false, .name = "[stack]"});
    machine.stack = call_stack;
    loaded_->placed.buffers.read_block = read_block_;
    loaded_->placed.address_for = std::bind_front(&Session::address_for, this);
    loaded_->placed.trusts_narrow_arguments =
        policy_ && std::ranges::count(policy_->allowances, Rule::narrow_argument_bits, &Allowance::rule) != 0;
    if (hook_.wants != nullptr) {
        set_hook(hook_);
    }
}

[[gnu::noinline]] Address Session::address_of(const std::string& symbol) {
    Address& address = loaded_->symbols[symbol];
    if (!address) {
        const Words& table = program_->driver_table;
        const auto index = static_cast<std::size_t>(std::ranges::find(table, symbol) - table.begin());
        address = index < table.size()
                      ? loaded_->machine.memory.read<Address>(loaded_->table + (index + 1) * sizeof(Address))
                      : find_label(loaded_->machine.modules.executable(), symbol);
    }
    if (!address) {
        throw Error(symbol, "the program has no such symbol",
                    "check the name, add the file that defines it to the sources, and take -s out of the flags");
    }
    return address;
}

Address Session::address_for(const SymbolPointer& pointer, Junk& junk) {
    const Address address = address_of(pointer.name);
    const Prototype* function = pointer.element->function.get();
    if (function == nullptr || !function->is_complete()) {
        return address.moved(pointer.index *
                             static_cast<std::int64_t>(std::max<std::uint64_t>(pointer.element->size, 1)));
    }
    auto& callbacks = loaded_->callbacks;
    const auto shim = static_cast<std::size_t>(std::ranges::find(callbacks, std::pair(pointer.name, pointer.element)) -
                                               callbacks.begin());
    Prototype named = *function;
    named.name = pointer.name;
    const Signature signature(std::move(named), platform_of(program_->target));
    aim_callback_shim(loaded_->machine.memory, address_of(callback_records_symbol), shim, address, signature, junk);
    const Address entry = address_of(callback_shim_symbol(shim));
    if (shim == callbacks.size()) {
        callbacks.emplace_back(pointer.name, pointer.element);
        inspect([&](Checker& checker, const Locator&) { checker.declare(entry, signature.prototype); });
    }
    return entry;
}

void Session::prepare_call(const Signature& signature, const Input& input) {
    PlacedInput& placed = loaded_->placed;
    placed.place(signature, input, vector_size_, loaded_->is_last_routine_sve);
    loaded_->needs_restart |= std::exchange(loaded_->last_sp, placed.sp) != placed.sp;
    placed.buffers.secrets.clear();
    if (loaded_->checker && (!placed.buffers.all.empty() || !input.secret_arguments.empty())) {
        placed.arena.remember_contents();
        placed.buffers.secrets = given_secrets(signature, input, placed);
    }
}

bool Session::run(Address target, std::uint64_t most_instructions) {
    Cpu& cpu = loaded_->machine.cpu;
    cpu.write(Register::sp, loaded_->placed.sp.value);
    cpu.write(Register::lr, target.value);
    cpu.write(Register::pc, (loaded_->driver + instruction_size).value);
    if (Checker* checker = loaded_->checker.get()) {
        if (loaded_->needs_restart) {
            checker->restart(call_stack);
        }
        checker->give_buffers(loaded_->placed.buffers);
    }
    loaded_->guest->begin_again(most_instructions);
    const bool returned = loaded_->guest->run_to(loaded_->driver);
    loaded_->needs_restart = !returned || cpu.read_address(Register::sp) != loaded_->placed.sp;
    return returned;
}

void Session::start_afresh() {
    // Loading takes far longer, and is needed only if more than memory and registers may have changed.
    if (const auto& registers = loaded_->first_registers;
        registers && !loaded_->is_spoilt && loaded_->guest->supervisor_calls == loaded_->first_supervisor_calls) {
        loaded_->machine.memory.roll_back();
        loaded_->machine.cpu.restore(*registers);
        loaded_->needs_restart = true;
        return;
    }
    if (loaded_->first_registers || loaded_->is_spoilt) {
        load();
    }
    loaded_->first_registers = loaded_->machine.cpu.state();
    loaded_->first_supervisor_calls = loaded_->guest->supervisor_calls;
    loaded_->machine.memory.start_journal();
}

void Session::drop_translations() {
    // The translator drops them when it next runs, so the driver's first instruction runs once more.
    loaded_->machine.cpu.forget_inline_checks();
    loaded_->machine.cpu.write(Register::pc, loaded_->driver.value);
    loaded_->guest->run_to(loaded_->driver);
}

void Session::set_read_block(std::uint64_t size) {
    read_block_ = loaded_->placed.buffers.read_block = size;
}

bool Session::uses_sve(const std::string& routine) {
    const Machine& machine = loaded_->machine;
    const Address entry = address_of(routine);
    const Module* module = machine.modules.at(entry);
    if (!machine.cpu.model().executes(Extension::sve) || module == nullptr) {
        return false;
    }
    const auto has_run_sve = [&](const Symbol& symbol) {
        const Address start = module->slid(symbol.address);
        return symbol.in_code && loaded_->checker && loaded_->checker->has_run(start) &&
               has_sve_instruction(machine, loaded_->locator, start);
    };
    return has_sve_instruction(machine, loaded_->locator, entry) ||
           std::ranges::any_of(module->image->symbols().all(), has_run_sve);
}

void Session::set_hook(InstructionHook hook) {
    hook_ = std::move(hook);
    if (loaded_->checker) {
        loaded_->checker->set_hook(hook_);
    }
}

Machine& Session::machine() {
    return loaded_->machine;
}

void Session::inspect(const std::function<void(Checker&, const Locator&)>& look) {
    if (loaded_->checker) {
        look(*loaded_->checker, loaded_->locator);
    }
}

// `verify` calls this millions of times, so its callees are inlined, except the rare ones that are marked `noinline`.
[[gnu::flatten]] Observation Session::call(const Signature& signature, const Input& input,
                                           std::uint64_t most_instructions) {
    if (loaded_->is_spoilt) {
        load();
    }
    auto& [routine, entry] = loaded_->last_routine;
    if (const std::string& name = signature.prototype.name; routine != name) {
        entry = address_of(name);
        routine = name;
        loaded_->is_last_routine_sve = has_sve_instruction(loaded_->machine, loaded_->locator, entry);
    }
    prepare_call(signature, input);
    Observation seen;
    loaded_->is_calling = true;
    seen.returned = run(entry, most_instructions);
    loaded_->is_calling = false;
    seen.instructions = most_instructions - loaded_->guest->instructions_left();

    Checker* checker = loaded_->checker.get();
    if (seen.returned) {
        read_outputs(loaded_->machine, signature, input, loaded_->placed, seen);
    }
    if (seen.returned && checker != nullptr && checker->has_called_library()) {
        seen.has_lost_secrets = !loaded_->placed.buffers.secrets.empty();
        if (const auto byte = loaded_->placed.arena.first_forbidden_change(loaded_->placed.buffers)) {
            checker->report_unseen_store(*byte);
        }
    }
    if (!seen.returned || (checker != nullptr && !checker->log().findings().empty())) {
        seen.trouble = std::make_shared<RunResult>(describe_trouble(seen.returned));
        loaded_->needs_restart = true;
    }
    return seen;
}

[[gnu::noinline]] RunResult Session::describe_trouble(bool returned) {
    const Guest& guest = *loaded_->guest;
    const Machine& machine = loaded_->machine;
    RunResult result = totals();
    result.limits = guest.options.limits;
    result.ending = returned ? Ending{} : guest.ending.value_or(Ending{});
    loaded_->note_fatal_finding(result);
    const bool is_explained = std::ranges::count(result.findings, Rule::buffer_bounds, &Finding::rule) != 0;
    if (loaded_->checker && !is_explained && result.ending.is_abrupt()) {
        result.last_moment = loaded_->explain(result.ending);
    }
    const Module* stopped_in = machine.modules.at(machine.cpu.read_address(Register::pc));
    loaded_->is_spoilt = !returned && (!guest.can_begin_again() ||
                                       (stopped_in != nullptr && stopped_in != &machine.modules.executable()));
    return result;
}

void Session::flush() {
    loaded_->machine.cpu.write(Register::x0, 0);
    if (const auto flush_all = loaded_->machine.memory.read<Address>(loaded_->table);
        flush_all && !loaded_->is_spoilt) {
        run(flush_all, start_up_instructions);
    }
}

RunResult Session::totals() {
    RunResult result{.seed = process_.seed, .unsupported = loaded_->guest->unsupported};
    if (Checker* checker = loaded_->checker.get()) {
        checker->finish();
        result.findings = checker->log().findings();
        result.allowed = checker->log().allowed();
        result.coverage = checker->coverage();
    }
    return result;
}

RoutineCoverage Session::coverage(const std::string& routine, bool lists_reached) {
    return loaded_->checker
               ? coverage_of_routine(*loaded_->checker, loaded_->locator, routine, address_of(routine), lists_reached)
               : RoutineCoverage{routine};
}

} // namespace abide
