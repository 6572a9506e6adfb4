#include "harness/routine/session.hpp"

#include "abi_checks/code/reach.hpp"
#include "abi_checks/crash.hpp"
#include "harness/routine/driver.hpp"
#include <algorithm>

namespace abide {
namespace {

constexpr std::uint64_t start_up_instructions = 2'000'000'000;
constexpr AddressRange call_stack{BufferArena::start - gibibyte - 8 * mebibyte, BufferArena::start - gibibyte};

Address address_of_label(const Module& program, std::string_view name) {
    const auto symbols = program.image->symbols().all();
    auto found = std::ranges::find_if(
        symbols, [&](const Symbol& each) { return each.name == name && each.visibility != Visibility::local; });
    found = found != symbols.end() ? found : std::ranges::find(symbols, name, &Symbol::name);
    if (found == symbols.end()) {
        throw Error(program.name(), "has lost its symbols", "take -s out of --cflags and --ldflags");
    }
    return program.slid(found->address);
}

} // namespace

struct Session::Loaded {
    explicit Loaded(const CpuModel& model) : machine(model) {}

    Machine machine;
    Locator locator{machine};
    std::unique_ptr<Checker> checker;
    std::unique_ptr<Guest> guest;
    BufferArena arena{machine.memory};
    GivenBuffers buffers;
    std::array<Bits, 64> registers{};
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

Session::Session(const BuiltProgram& program, ProcessOptions process, std::optional<Policy> policy,
                 std::uint64_t read_block, Watchers watchers)
    : program_(&program), process_(std::move(process)), policy_(std::move(policy)), read_block_(read_block),
      watchers_(std::move(watchers)) {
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

void Session::load() {
    loaded_.reset();
    loaded_ = std::make_unique<Loaded>(*process_.cpu);
    Machine& machine = loaded_->machine;
    if (policy_) {
        loaded_->checker = std::make_unique<Checker>(
            machine, loaded_->locator, *policy_, watchers_.on_finding ? watchers_.on_finding : [](const Finding&) {},
            watchers_.on_trace
                ? [this](const TraceEvent& event) { loaded_->is_calling ? watchers_.on_trace(event) : void(); }
                : CallTrace::Sink{});
    }
    loaded_->guest = start_guest(machine, program_->target, process_);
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
}

void Session::pass_argument(const Type& type, const Place& place, std::span<const std::byte> value, Address sp) {
    // If the user accepts that the routine trusts those bits, it gets what it trusts.
    const bool is_trusted =
        policy_ && std::ranges::count(policy_->allowances, Rule::narrow_argument_bits, &Allowance::rule) != 0;
    for (const Piece& piece : place.pieces) {
        const auto bytes = value.subspan(piece.offset, piece.size);
        if (piece.reg == Register::none) {
            loaded_->machine.memory.write_bytes(sp + piece.stack_offset, bytes);
            continue;
        }
        Bits& bits = loaded_->registers.at(index_of(piece.reg));
        std::memcpy(&bits, bytes.data(), bytes.size());
        if (const Leaf leaf{&type, 0, static_cast<unsigned>(8 * type.size)};
            type.is_whole_number() && type.size < 8 && (place.is_extended || is_trusted)) {
            const Bits mask = low_bits(is_trusted ? 64 : 32);
            bits = (bits & ~mask) | (static_cast<Bits>(integer_of(bits & low_bits(leaf.bit_size), leaf)) & mask);
        }
    }
}

void Session::set_registers(const Signature& signature, const Input& input, Random& junk) {
    constexpr std::uint64_t junk_below_sp = 256;
    Machine& machine = loaded_->machine;
    for (Bits& bits : loaded_->registers) {
        bits = Bits{junk.next()} << 64 | junk.next();
    }
    const Address sp = (call_stack.end - page_size - signature.layout.stack_size).rounded_down(16);
    junk.fill(
        machine.memory.writable_bytes(sp - junk_below_sp, junk_below_sp + signature.layout.stack_size + sizeof(Bits)));

    std::vector<GivenBuffer>& placed = loaded_->buffers.all;
    placed.clear();
    loaded_->arena.clear();
    for (const Buffer& buffer : input.buffers) {
        placed.push_back(loaded_->arena.place(buffer, junk));
        if (buffer.is_inside_buffer) {
            machine.memory.write(placed[buffer.holder].bytes.start + buffer.offset, placed.back().bytes.start);
        }
    }
    const auto place_copy = [&](const std::string& name, const TypeRef& type, Bytes bytes, Direction direction) {
        placed.push_back(loaded_->arena.place(
            {name, type, std::move(bytes), direction, std::max(type->alignment, type->declared_alignment)}, junk));
        return placed.back().bytes.start;
    };
    for (std::size_t index = 0; index < input.arguments.size(); ++index) {
        const TypeRef& type = signature.prototype.parameters[index].type;
        const Place& place = signature.layout.arguments[index];
        Bytes value = input.arguments[index];
        for (std::size_t each = 0; each < input.buffers.size(); ++each) {
            if (const Buffer& buffer = input.buffers[each]; !buffer.is_inside_buffer && buffer.holder == index) {
                std::memcpy(&value[buffer.offset], &placed[each].bytes.start, sizeof(Address));
            }
        }
        const Address copy =
            place.by_address ? place_copy(signature.prototype.name_of_parameter(index), type, value, Direction::inout)
                             : Address{};
        pass_argument(*type, place, place.by_address ? std::as_bytes(std::span(&copy, 1)) : value, sp);
    }
    if (const TypeRef& type = signature.prototype.result; signature.layout.result.by_address) {
        loaded_->result_block = place_copy("the result", type, Bytes(type->size), Direction::out);
        loaded_->registers[index_of(Register::x8)] = loaded_->result_block.value;
    }

    for (const Register reg :
         RegisterSet::span(Register::x0, Register::fp) | RegisterSet::span(Register::v0, v_register(31))) {
        const Bits bits = loaded_->registers.at(index_of(reg));
        is_vector(reg)
            ? machine.cpu.write_whole(reg, {static_cast<std::uint64_t>(bits), static_cast<std::uint64_t>(bits >> 64)})
            : machine.cpu.write(reg, static_cast<std::uint64_t>(bits));
    }
    machine.cpu.write(Register::nzcv, junk.next() & static_cast<std::uint64_t>(all_flags));
    machine.cpu.write(Register::fpcr, 0);
    loaded_->needs_restart = std::exchange(loaded_->sp, sp) != sp || loaded_->needs_restart;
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
        places, [&](AddressRange place) { return place.start <= pointer && pointer <= place.end; });
    return found != places.end() ? std::optional(static_cast<std::size_t>(found - places.begin())) : std::nullopt;
}

Observation Session::call(std::size_t routine, const Signature& signature, const Input& input,
                          std::uint64_t most_instructions) {
    if (loaded_->is_spoilt) {
        load();
    }
    return call_at(loaded_->machine.memory.read<Address>(loaded_->table + (routine + 1) * sizeof(Address)), signature,
                   input, most_instructions);
}

Observation Session::call(const Signature& signature, const Input& input, std::uint64_t most_instructions) {
    if (loaded_->is_spoilt) {
        load();
    }
    return call_at(address_of_label(loaded_->machine.modules.executable(), signature.prototype.name), signature, input,
                   most_instructions);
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

void Session::set_read_block(std::uint64_t size) {
    read_block_ = loaded_->buffers.read_block = size;
}

Machine& Session::machine() {
    return loaded_->machine;
}

void Session::inspect(const std::function<void(Checker&, const Locator&)>& look) {
    if (loaded_->checker) {
        look(*loaded_->checker, loaded_->locator);
    }
}

Observation Session::call_at(Address entry, const Signature& signature, const Input& input,
                             std::uint64_t most_instructions) {
    const AddressSpace& memory = loaded_->machine.memory;
    Random junk(input.seed, Random::Purpose::junk);
    set_registers(signature, input, junk);
    loaded_->is_calling = true;
    Observation seen{.returned = run(entry, most_instructions)};
    loaded_->is_calling = false;
    seen.instructions = most_instructions - loaded_->guest->instructions_left();

    Checker* checker = loaded_->checker.get();
    for (std::size_t index = 0; index < input.buffers.size() && seen.returned; ++index) {
        const AddressRange place = seen.places.emplace_back(loaded_->buffers.all[index].bytes);
        const auto bytes = memory.bytes(place.start, memory.accessible(place.start, place.size(), Access::read));
        Bytes& after = seen.buffers.emplace_back(bytes.begin(), bytes.end());
        after.resize(place.size());
        const Buffer& before = input.buffers[index];
        const bool holds_pointers = std::ranges::any_of(
            input.buffers, [&](const Buffer& each) { return each.is_inside_buffer && each.holder == index; });
        if (checker != nullptr && before.direction == Direction::in && !holds_pointers && after != before.bytes) {
            checker->report_unseen_store(
                place.start +
                static_cast<std::uint64_t>(std::ranges::mismatch(after, before.bytes).in1 - after.begin()));
        }
    }
    if (const auto damage = checker != nullptr && seen.returned ? loaded_->arena.damaged_guard() : std::nullopt) {
        checker->report_unseen_store(*damage);
    }
    if (seen.returned) {
        seen.result = read_result(signature);
        note_pointers(*signature.prototype.result, seen.result, seen);
        for (std::size_t index = 0; index < input.buffers.size(); ++index) {
            note_pointers(*input.buffers[index].element, seen.buffers[index], seen);
        }
    }
    if (const Type& type = *signature.prototype.result;
        seen.returned && type.kind == Type::Kind::pointer && type.element->is_character) {
        const Address start = untagged({static_cast<std::uint64_t>(read_leaf(seen.result, leaves_of(type).front()))});
        const std::string_view readable =
            as_characters(memory.bytes(start, memory.accessible(start, mebibyte, Access::read)));
        seen.result_string = readable.find('\0') != std::string_view::npos
                                 ? std::optional<std::string>(readable.substr(0, readable.find('\0')))
                                 : std::nullopt;
    }
    if (!seen.returned || (checker != nullptr && !checker->log().findings().empty())) {
        seen.trouble = describe_trouble(seen.returned);
        loaded_->needs_restart = true;
    }
    return seen;
}

RunResult Session::describe_trouble(bool returned) {
    const Guest& guest = *loaded_->guest;
    const Machine& machine = loaded_->machine;
    RunResult result = totals();
    result.limits = guest.options.limits;
    result.ending = returned ? Ending{} : guest.ending.value_or(Ending{});
    Checker* checker = loaded_->checker.get();
    if (checker != nullptr && checker->fatal_finding()) {
        result.fatal_finding = checker->fatal_finding();
        result.ending = {.kind = Ending::Kind::halted_by_observer};
    }
    const bool is_explained = std::ranges::count(result.findings, Rule::buffer_bounds, &Finding::rule) != 0;
    if (checker != nullptr && !is_explained && result.ending.is_abrupt()) {
        result.last_moment = explain_ending(machine, loaded_->locator, checker->scene(), result.ending);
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

std::pair<std::vector<Location>, std::uint64_t> Session::unreached(std::size_t routine) const {
    const Machine& machine = loaded_->machine;
    const std::set<Address> all = instructions_of(
        machine, loaded_->locator, machine.memory.read<Address>(loaded_->table + (routine + 1) * sizeof(Address)));
    std::vector<Location> missed;
    for (const Address instruction : all) {
        if (loaded_->checker && !loaded_->checker->has_run(instruction)) {
            missed.push_back(loaded_->locator.locate(instruction));
        }
    }
    return {missed, loaded_->checker ? all.size() : 0};
}

} // namespace abide
