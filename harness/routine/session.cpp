#include "harness/routine/session.hpp"

#include "harness/routine/callbacks.hpp"
#include "harness/routine/driver.hpp"
#include "harness/routine/sve_registers.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t start_up_instructions = 2'000'000'000;
constexpr AddressRange call_stack{BufferArena::start - gibibyte - 8 * mebibyte, BufferArena::start - gibibyte};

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

/// The bits of a value's bytes from `offset` on, as far as 16, that belong to no pointer.
Bits bits_of_numbers(const Type& type, std::uint64_t offset) {
    Bits bits = ~Bits{0};
    for (const Leaf& leaf : leaves_of(type)) {
        if (leaf.type->kind == Type::Kind::pointer && leaf.bit_offset - 8 * offset < 128) {
            bits &= ~(low_bits(leaf.bit_size) << (leaf.bit_offset - 8 * offset));
        }
    }
    return bits;
}

/// `bytes` hold any number of the type. The pointers among them stay public.
void add_secret_values(const std::string& name, const Type& type, AddressRange bytes, bool is_read_only,
                       std::vector<GivenSecret>& secrets) {
    Address next = bytes.start;
    const auto add_up_to = [&](Address end) {
        secrets.push_back({.name = name, .bytes = {next, end}, .is_read_only = is_read_only});
    };
    const std::vector<Leaf> leaves = leaves_of(type);
    for (Address value = bytes.start; value < bytes.end; value = value + type.size) {
        for (const Leaf& leaf : leaves) {
            if (leaf.type->kind == Type::Kind::pointer) {
                add_up_to(value + leaf.bit_offset / 8);
                next = value + leaf.bit_offset / 8 + sizeof(Address);
            }
        }
    }
    add_up_to(bytes.end);
}

} // namespace

struct Session::Loaded : CheckedProcess {
    using CheckedProcess::CheckedProcess;

    BufferArena arena{machine.memory};
    GivenBuffers buffers;

    std::map<std::string, Address> symbols;
    std::pair<std::string, Address> last_routine;
    bool is_last_routine_sve = false;
    std::vector<std::pair<Site, Address>> pointers;         ///< All those of the current call, with where they are.
    std::vector<std::pair<std::string, TypeRef>> callbacks; ///< For each shim in use, its function and the type.
    Bytes argument; ///< The one that is being passed. It is here to be allocated only once.
    bool trusts_narrow_arguments = false;
    Address driver;
    Address table;
    Address sp; ///< At the last call.
    Address result_block;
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
    loaded_->buffers.read_block = read_block_;
    loaded_->trusts_narrow_arguments =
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

void Session::pass_argument(const Type& type, const Place& place, std::span<const std::byte> value,
                            CpuState& registers) {
    if (place.is_scalable) {
        return write_scalable_value(registers, place, value);
    }
    // If the user accepts that the routine trusts those bits, it gets what it trusts.
    const bool is_trusted = loaded_->trusts_narrow_arguments;
    for (const Piece& piece : place.pieces) {
        const auto bytes = value.subspan(piece.offset, piece.size);
        if (piece.reg == Register::none) {
            loaded_->machine.memory.write_bytes(loaded_->sp + piece.stack_offset, bytes);
            continue;
        }
        std::memcpy(&registers[piece.reg], bytes.data(), bytes.size());
        if (const Leaf leaf{&type, 0, static_cast<unsigned>(8 * type.size)};
            type.is_whole_number() && type.size < 8 && (place.is_extended || is_trusted)) {
            std::uint64_t& bits = registers[piece.reg];
            const auto mask = static_cast<std::uint64_t>(low_bits(is_trusted ? 64 : 32));
            bits =
                (bits & ~mask) | (static_cast<std::uint64_t>(integer_of(bits & low_bits(leaf.bit_size), leaf)) & mask);
        }
    }
}

[[gnu::noinline]] void Session::place_pointees(const Input& input, Junk& junk) {
    std::vector<GivenBuffer>& placed = loaded_->buffers.all;
    auto& pointers = loaded_->pointers;
    loaded_->arena.place(input.buffers, placed);
    for (const Buffer& buffer : input.buffers) {
        pointers.emplace_back(buffer.site, placed[input.index_of(buffer)].pointer());
    }
    for (const SymbolPointer& symbol : input.symbols) {
        pointers.emplace_back(symbol.site, address_for(symbol, junk));
    }
    for (const auto& [site, pointer] : pointers) {
        if (site.is_inside_buffer) {
            const GivenBuffer& holder = placed[site.holder];
            const std::uint64_t width = holder.rows.full_width();
            loaded_->machine.memory.write(
                holder.rows.start_of_row(holder.origin, site.offset / width) + site.offset % width, pointer);
        }
    }
}

void Session::prepare_call(const Signature& signature, const Input& input) {
    constexpr std::uint64_t junk_below_sp = 256;
    Machine& machine = loaded_->machine;
    Junk junk(input.seed);
    CpuState& registers = machine.cpu.replace_state();
    registers.modes = 0;
    junk.fill(std::as_writable_bytes(std::span(registers.general)));
    junk.fill(std::as_writable_bytes(std::span(registers.vectors)));

    if (registers.vector_size != vector_size_ || registers.upper.any() || loaded_->is_last_routine_sve) {
        registers.set_vector_size(vector_size_);
    }
    if (loaded_->is_last_routine_sve) {
        fill_sve_registers(registers, input.seed);
    }
    registers[Register::nzcv] = junk.next() & static_cast<std::uint64_t>(all_flags);
    registers[Register::fpcr] = 0;
    const Address sp = (call_stack.end - page_size - signature.layout.stack_size).rounded_down(16);
    loaded_->needs_restart = std::exchange(loaded_->sp, sp) != sp || loaded_->needs_restart;
    junk.fill(
        machine.memory.writable_bytes(sp - junk_below_sp, junk_below_sp + signature.layout.stack_size + sizeof(Bits)));

    std::vector<GivenBuffer>& placed = loaded_->buffers.all;
    const auto& pointers = loaded_->pointers;
    placed.clear();
    loaded_->pointers.clear();
    loaded_->arena.begin(input.seed);
    if (!input.buffers.empty() || !input.symbols.empty()) {
        place_pointees(input, junk);
    }
    const auto place_copy = [&](const std::string& name, const TypeRef& type, Bytes bytes, Direction direction) {
        const Buffer copy{name, type, std::move(bytes), direction, std::max(type->alignment, type->declared_alignment)};
        loaded_->arena.place({&copy, 1}, placed);
        return placed.back().pointer();
    };
    Bytes& value = loaded_->argument;
    for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        const TypeRef& type = signature.prototype.parameters[index].type;
        const Place& place = signature.layout.arguments[index];
        if (pointers.empty() && !place.by_address) {
            pass_argument(*type, place, input.arguments[index], registers);
            continue;
        }
        value = input.arguments[index];
        for (const auto& [site, pointer] : pointers) {
            if (!site.is_inside_buffer && site.holder == index) {
                std::memcpy(&value[site.offset], &pointer, sizeof(Address));
            }
        }
        const Address copy =
            place.by_address ? place_copy(signature.prototype.name_of_parameter(index), type, value, Direction::inout)
                             : Address{};
        pass_argument(*type, place, place.by_address ? std::as_bytes(std::span(&copy, 1)) : value, registers);
    }
    if (const TypeRef& type = signature.prototype.result; signature.layout.result.by_address) {
        loaded_->result_block = place_copy("the result", type, Bytes(type->size), Direction::out);
        registers[Register::x8] = loaded_->result_block.value;
    }
    loaded_->buffers.secrets.clear();
    if (loaded_->checker && (!placed.empty() || !input.secret_arguments.empty())) {
        loaded_->arena.remember_contents();
        mark_secrets(signature, input);
    }
}

[[gnu::noinline]] void Session::mark_secrets(const Signature& signature, const Input& input) {
    std::vector<GivenSecret>& secrets = loaded_->buffers.secrets;
    const std::vector<GivenBuffer>& placed = loaded_->buffers.all;
    for (const Buffer& buffer : input.buffers) {
        const GivenBuffer& given = placed[input.index_of(buffer)];
        for (std::uint64_t row = 0; buffer.is_secret && row < given.rows.full_height(); ++row) {
            const Address start = given.rows.start_of_row(given.origin, row);
            add_secret_values(buffer.name, *buffer.element, {start, start + given.rows.full_width()},
                              given.is_read_only, secrets);
        }
    }
    for (const std::size_t index : input.secret_arguments) {
        const std::string name = signature.prototype.name_of_parameter(index);
        const Type& type = *signature.prototype.parameters[index].type;
        const Place& place = signature.layout.arguments[index];
        for (const Piece& piece : place.pieces) {
            if (place.by_address) {
                add_secret_values(name, type, std::ranges::find(placed, name, &GivenBuffer::name)->bytes, false,
                                  secrets);
            } else if (const Address start = loaded_->sp + piece.stack_offset; piece.reg == Register::none) {
                add_secret_values(name, type, {start, start + piece.size}, false, secrets);
            } else {
                const Bits bits =
                    low_bits(place.is_extended ? 32 : static_cast<unsigned>(8 * std::min(piece.size, sizeof(Bits))));
                secrets.push_back({name, piece.reg, bits & bits_of_numbers(type, piece.offset)});
            }
        }
    }
}

bool Session::run(Address target, std::uint64_t most_instructions) {
    Cpu& cpu = loaded_->machine.cpu;
    cpu.write(Register::sp, loaded_->sp.value);
    cpu.write(Register::lr, target.value);
    cpu.write(Register::pc, (loaded_->driver + instruction_size).value);
    if (Checker* checker = loaded_->checker.get()) {
        if (loaded_->needs_restart) {
            checker->restart(call_stack);
        }
        checker->give_buffers(loaded_->buffers);
    }
    loaded_->guest->begin_again(most_instructions);
    const bool returned = loaded_->guest->run_to(loaded_->driver);
    loaded_->needs_restart = !returned || cpu.read_address(Register::sp) != loaded_->sp;
    return returned;
}

Bytes Session::read_result(const Signature& signature) {
    const Machine& machine = loaded_->machine;
    Bytes result(signature.prototype.result->size);
    if (signature.layout.result.by_address) {
        std::ranges::copy(machine.memory.bytes(loaded_->result_block, result.size()), result.begin());
        return result;
    }
    if (signature.layout.result.is_scalable) {
        read_scalable_value(machine.cpu.state(), signature.layout.result, result);
        return result;
    }
    for (const Piece& piece : signature.layout.result.pieces) {
        const VectorValue value =
            is_vector(piece.reg) ? machine.cpu.read_whole(piece.reg) : VectorValue{machine.cpu.read(piece.reg)};
        std::memcpy(&result[piece.offset], value.data(), piece.size);
    }
    return result;
}

/// `values` holds any number of the type.
void Session::note_pointers(const Type& type, std::span<const std::byte> values, Observation& seen) const {
    if (type.size == 0 || (type.is_scalar() && type.kind != Type::Kind::pointer)) {
        return;
    }
    const AddressSpace& memory = loaded_->machine.memory;
    for (const Leaf& leaf : leaves_of(type)) {
        for (std::size_t start = 0; leaf.type->kind == Type::Kind::pointer && start < values.size();
             start += type.size) {
            const Address pointer{static_cast<std::uint64_t>(read_leaf(values.subspan(start), leaf))};
            if (pointer && !seen.buffer_holding(pointer)) {
                const Address place = untagged(pointer);
                const bool is_mapped =
                    memory.accessible(place, 1, Access::read) + memory.accessible(place - 1, 1, Access::read) != 0;
                // The stack and the arena lie at the same addresses in every program.
                seen.outside_pointers[pointer] = is_mapped && !call_stack.contains(place) && !BufferArena::holds(place);
            }
        }
    }
}

std::optional<std::size_t> Observation::buffer_holding(Address pointer) const {
    const auto found = std::ranges::find_if(
        places, [&](const BufferPlace& place) { return place.bytes.start <= pointer && pointer <= place.bytes.end; });
    return found != places.end() ? std::optional(static_cast<std::size_t>(found - places.begin())) : std::nullopt;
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
    read_block_ = loaded_->buffers.read_block = size;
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

void Session::read_outputs(const Signature& signature, const Input& input, Observation& seen) {
    const AddressSpace& memory = loaded_->machine.memory;
    seen.places.reserve(input.buffers.size());
    seen.buffers.reserve(input.buffers.size());
    for (const GivenBuffer& buffer : std::span(loaded_->buffers.all).first(input.buffers.size())) {
        seen.places.push_back({buffer.bytes, buffer.pointer()});
        seen.buffers.push_back(loaded_->arena.read(buffer));
    }
    // A pointer to a symbol that is still as it was given reads as null, as in the input.
    for (const auto& [site, pointer] : std::span(loaded_->pointers).subspan(input.buffers.size())) {
        if (site.is_inside_buffer &&
            std::memcmp(&seen.buffers[site.holder][site.offset], &pointer, sizeof pointer) == 0) {
            std::fill_n(&seen.buffers[site.holder][site.offset], sizeof pointer, std::byte{0});
        }
    }
    const Type& type = *signature.prototype.result;
    seen.result = read_result(signature);
    note_pointers(type, seen.result, seen);
    for (std::size_t index = 0; index < input.buffers.size(); ++index) {
        note_pointers(*input.buffers[index].element, seen.buffers[index], seen);
    }
    if (type.kind != Type::Kind::pointer) {
        return;
    }
    const Address start = untagged({static_cast<std::uint64_t>(read_leaf(seen.result, leaves_of(type).front()))});
    if (const auto size = input.result.size) {
        if (memory.accessible(start, *size, Access::read) == *size) {
            const auto bytes = memory.bytes(start, *size);
            seen.result_memory.assign(bytes.begin(), bytes.end());
            note_pointers(*type.element, seen.result_memory, seen);
        }
    } else if (type.element->is_character) {
        const std::string_view readable =
            as_characters(memory.bytes(start, memory.accessible(start, mebibyte, Access::read)));
        // A pointer into a buffer that holds no string, as memchr gives, leads to no text.
        const auto buffer = seen.buffer_holding(start);
        const std::size_t end =
            readable.substr(0, buffer ? seen.places[*buffer].bytes.end - start : mebibyte).find('\0');
        seen.result_string =
            end != std::string_view::npos ? std::optional<std::string>(readable.substr(0, end)) : std::nullopt;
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
        read_outputs(signature, input, seen);
    }
    if (seen.returned && checker != nullptr && checker->has_called_library()) {
        seen.has_lost_secrets = !loaded_->buffers.secrets.empty();
        if (const auto byte = loaded_->arena.first_forbidden_change(loaded_->buffers)) {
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
