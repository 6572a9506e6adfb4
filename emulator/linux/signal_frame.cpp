#include "emulator/linux/signal_frame.hpp"

#include "emulator/memory/code.hpp"
#include "emulator/memory/guarded_pages.hpp"
#include "emulator/os/signals.hpp"

#include <bit>

namespace abide::linux_os {
namespace {

constexpr std::uint64_t record_alignment = 16;
constexpr std::uint64_t room_for_records = 4096;
constexpr unsigned branch_type_shift = 10; // In PSTATE.

enum class RecordKind : std::uint32_t {
    end = 0,
    vectors = 0x4650'8001,
    syndrome = 0x4553'5201,
    extra = 0x4558'5401,
    scalable = 0x5356'4501,
};

struct RecordHeader {
    RecordKind kind = RecordKind::end;
    std::uint32_t size = 0; ///< With the header.
};

struct EndRecord {
    RecordHeader header;
    std::uint64_t padding = 0;
};

struct VectorRecord {
    RecordHeader header{RecordKind::vectors, sizeof(VectorRecord)};
    std::uint32_t fpsr = 0;
    std::uint32_t fpcr = 0;
    std::array<VectorValue, 32> v{};
};

struct SyndromeRecord {
    RecordHeader header{RecordKind::syndrome, sizeof(SyndromeRecord)};
    std::uint64_t syndrome = 0;
};

struct ExtraRecord {
    RecordHeader header{RecordKind::extra, sizeof(ExtraRecord)};
    Address start;
    std::uint32_t size = 0;
    std::array<std::uint32_t, 3> reserved{};
};

/// z0-z31, p0-p15 and FFR follow it.
struct ScalableRecord {
    RecordHeader header;
    std::uint16_t vector_size = 0;
    std::array<std::uint16_t, 3> reserved{};

    static std::uint32_t size_with_registers(unsigned vector_size) {
        const Address end{sizeof(ScalableRecord) + std::size_t{32} * vector_size + predicate_count * vector_size / 8};
        return static_cast<std::uint32_t>(end.rounded_up(record_alignment).value);
    }
};

/// What comes before the records. Two words of padding tell abide whether the handler has sent the thread elsewhere.
struct SignalFrame {
    siginfo_t info{};

    std::uint64_t flags = 0;
    Address link;
    SignalStack stack;
    std::uint64_t mask = 0;
    std::array<std::byte, 120> rest_of_mask{};
    std::uint64_t interrupted_sp = 0;
    Address fault_address;
    std::array<std::uint64_t, 32> x_and_sp{};
    std::uint64_t pc = 0;
    std::uint64_t state = 0;
    std::uint64_t interrupted_pc = 0;
};
static_assert(sizeof(SignalFrame) + room_for_records == 128 + 4560);

using FrameRecord = std::array<std::uint64_t, 2>;

/// The sizes of a frame's parts.
struct FramePlan {
    /// `vector_size` is 0 without SVE.
    FramePlan(bool has_syndrome, unsigned vector_size)
        : scalable(vector_size != 0 ? ScalableRecord::size_with_registers(vector_size) : 0) {
        records = sizeof(VectorRecord) + (has_syndrome ? sizeof(SyndromeRecord) : 0) + scalable + sizeof(EndRecord);
        has_extra = records + sizeof(ExtraRecord) > room_for_records;
        records = has_extra ? records + sizeof(ExtraRecord) + sizeof(EndRecord) : room_for_records;
    }
    [[nodiscard]] std::uint64_t total() const { return sizeof(SignalFrame) + records + sizeof(FrameRecord); }

    std::uint32_t scalable;
    std::uint64_t records = 0;
    bool has_extra = false;
};

/// Writes one thing after another.
struct RecordWriter {
    AddressSpace* memory;
    Address next;

    template <typename T>
    void put(const T& value, std::uint64_t size = sizeof(T)) {
        memory->write_bytes(next, std::as_bytes(std::span(&value, 1)).first(size));
        next = next + size;
    }
};

void write_scalable_record(RecordWriter& writer, const FramePlan& plan, const CpuState& state) {
    if (plan.has_extra) {
        writer.put(ExtraRecord{.start = writer.next + sizeof(ExtraRecord) + sizeof(EndRecord),
                               .size = plan.scalable + std::uint32_t{sizeof(EndRecord)}});
        writer.put(EndRecord{});
    }
    writer.put(ScalableRecord{{RecordKind::scalable, plan.scalable}, static_cast<std::uint16_t>(state.vector_size)});
    for (unsigned number = 0; number < state.vectors.size(); ++number) {
        writer.put(state.read_scalable(v_register(number)), state.vector_size);
    }
    for (const Predicate& predicate : state.predicates) {
        writer.put(predicate, state.vector_size / 8);
    }
}

/// False if the record is not for this vector length. One without registers leaves them clear.
bool read_scalable_record(const AddressSpace& memory, Address start, CpuState& state) {
    const auto record = memory.read<ScalableRecord>(start);
    if (record.vector_size != state.vector_size || record.header.size == sizeof record) {
        return record.vector_size == state.vector_size;
    }
    if (record.header.size < ScalableRecord::size_with_registers(state.vector_size)) {
        return false;
    }
    Address next = start + sizeof record;
    const auto take = [&](auto& value, unsigned size) {
        std::memcpy(value.data(), memory.bytes(std::exchange(next, next + size), size).data(), size);
    };
    for (unsigned number = 0; number < state.vectors.size(); ++number) {
        ScalableVector value{};
        take(value, state.vector_size);
        state.write_scalable(v_register(number), value);
    }
    for (Predicate& predicate : state.predicates) {
        take(predicate, state.vector_size / 8);
    }
    return true;
}

/// Where each kind of record lies. Empty if their chain is broken.
std::map<RecordKind, Address> find_records(const AddressSpace& memory, Address first) {
    constexpr std::uint64_t largest_extra = 256 * kibibyte;
    std::map<RecordKind, Address> found;
    for (AddressRange rest{first, first + room_for_records}; rest.size() >= sizeof(RecordHeader);) {
        const auto [kind, size] = memory.read<RecordHeader>(rest.start);
        if (kind == RecordKind::end) {
            return size == 0 ? found : decltype(found){};
        }
        const bool is_known = kind == RecordKind::vectors || kind == RecordKind::syndrome ||
                              kind == RecordKind::extra || kind == RecordKind::scalable;
        if (!is_known || size == 0 || size % record_alignment != 0 || size > rest.size() ||
            !found.emplace(kind, rest.start).second) {
            break;
        }
        rest.start = rest.start + size;
        if (kind == RecordKind::extra) {
            const auto extra = memory.read<ExtraRecord>(found[kind]);
            if (extra.start != rest.start + sizeof(EndRecord) || extra.size > largest_extra) {
                break;
            }
            rest = {extra.start, extra.start + extra.size};
        }
    }
    return {};
}

/// A handler that changes a vector may know only of the older record, so that gives the low 128 bits.
bool read_records(const Machine& machine, Address first, CpuState& state) try {
    const auto records = find_records(machine.memory, first);
    state.set_vector_size(state.vector_size);
    if (const auto scalable = records.find(RecordKind::scalable);
        !records.contains(RecordKind::vectors) ||
        (scalable != records.end() && (!machine.cpu.model().executes(Extension::sve) ||
                                       !read_scalable_record(machine.memory, scalable->second, state)))) {
        return false;
    }
    const auto vectors = machine.memory.read<VectorRecord>(records.at(RecordKind::vectors));
    state.vectors = vectors.v;
    state[Register::fpsr] = vectors.fpsr;
    state[Register::fpcr] = vectors.fpcr;
    return vectors.header.size == sizeof vectors;
} catch (const BadPointer&) {
    return false;
}

/// Unwinders and debuggers know a signal frame by these two instructions, which call rt_sigreturn.
constexpr std::array<std::uint32_t, 2> sigreturn_words{0xd2801168, 0xd4000001};

/// Stands in for the vDSO's.
Address map_signal_return_code(Process& process) {
    constexpr std::array<std::uint32_t, 3> nop_then_sigreturn{0xd503201f, sigreturn_words[0], sigreturn_words[1]};
    AddressSpace& memory = process.machine.memory;
    if (!process.signal_return_code) {
        const AddressRange page =
            memory.whole_pages(memory.find_free(page_size, process.layout.mappings_top), page_size);
        memory.map(page, read_write, {.name = "[sigreturn]"});
        memory.write(page.start, nop_then_sigreturn);
        memory.protect(page, {.read = true, .execute = true});
        process.signal_return_code = page.start + instruction_size;
    }
    return process.signal_return_code;
}

/// What the indirect branch at that address leaves in PSTATE.
BranchType branch_type_at(const AddressSpace& memory, Address pc) {
    const Instruction branch = decode_at(memory, pc);
    if (branch.is_call()) {
        return BranchType::call;
    }
    const bool may_be_stub = branch.target == Register::x16 || branch.target == Register::x17;
    return may_be_stub || !is_guarded(memory, pc) ? BranchType::call_or_jump : BranchType::jump;
}

SignalFrame frame_of(const CpuState& state, const Thread& thread, const siginfo_t& info) {
    return {.info = info,
            .stack = thread.signal_stack,
            .mask = thread.mask_before_call.value_or(thread.blocked_signals),
            .interrupted_sp = state.read(Register::sp),
            .x_and_sp = state.general,
            .pc = state.pc().value,
            .state = state.read(Register::nzcv) | state.modes |
                     static_cast<std::uint64_t>(thread.branch_type) << branch_type_shift,
            .interrupted_pc = state.pc().value};
}

} // namespace

std::uint64_t sufficient_signal_stack(const CpuModel& model) {
    const FramePlan plan(true, model.executes(Extension::sve) ? model.vector_size_for(largest_vector_size) : 0);
    return std::max(least_signal_stack, plan.total() + record_alignment);
}

/// libgcc cannot unwind from a handler that has interrupted these instructions. On hardware that next to never happens,
/// but here a turn often ends at the `ret` that leads to them.
bool Process::is_signal_return(Address instruction) const {
    using Words = std::array<std::uint32_t, 2>;
    return memory().try_read<Words>(instruction) == sigreturn_words ||
           memory().try_read<Words>(instruction - instruction_size) == sigreturn_words;
}

bool Process::push_signal_frame(const SignalAction& action, const siginfo_t& info, const Fault* fault) {
    constexpr std::uint64_t has_restorer = 0x0400'0000;
    Cpu& cpu = machine.cpu;
    const CpuState& state = cpu.state();
    const bool has_syndrome =
        fault != nullptr && (fault->kind == Fault::Kind::memory || fault->kind == Fault::Kind::past_end_of_file);
    const FramePlan plan(has_syndrome, cpu.model().executes(Extension::sve) ? state.vector_size : 0);
    const Address start = place_signal_frame(*this, action, fault, plan.total(), 0);
    if (!start) {
        return false;
    }
    if (fault != nullptr && fault->branch) {
        thread().branch_type = branch_type_at(machine.memory, fault->branch);
    }
    SignalFrame frame = frame_of(state, thread(), info);
    frame.fault_address = has_syndrome ? std::bit_cast<Address>(info.si_addr) : Address{};
    std::ranges::fill(machine.memory.writable_bytes(start, plan.total()), std::byte{0});
    RecordWriter writer{&machine.memory, start};
    writer.put(frame);
    writer.put(VectorRecord{.fpsr = static_cast<std::uint32_t>(state.read(Register::fpsr)),
                            .fpcr = static_cast<std::uint32_t>(state.read(Register::fpcr)),
                            .v = state.vectors});
    if (has_syndrome) {
        writer.put(SyndromeRecord{.syndrome = syndrome_of(*fault, info.si_code == SEGV_ACCERR)});
    }
    if (plan.scalable != 0) {
        write_scalable_record(writer, plan, state);
    }
    const Address frame_record = start + plan.total() - sizeof(FrameRecord);
    machine.memory.write(frame_record, FrameRecord{state.read(Register::fp), state.read(Register::lr)});

    if ((frame.stack.flags & SignalStack::disarms) != 0) {
        thread().signal_stack = {};
    }
    thread().branch_type = BranchType::call;
    cpu.write(Register::x0, static_cast<std::uint64_t>(info.si_signo));
    cpu.write(Register::x1, start.value);
    cpu.write(x_register(2), start.value + offsetof(SignalFrame, flags));
    cpu.write(Register::fp, frame_record.value);
    cpu.write(Register::lr, (action.flags & has_restorer) != 0 ? action.restorer : map_signal_return_code(*this).value);
    cpu.write(Register::sp, start.value);
    cpu.write(Register::pc, action.handler);
    return true;
}

bool pop_signal_frame(Process& process) {
    Thread& thread = process.thread();
    constexpr std::uint64_t flag_bits = 0xf000'0000;
    Cpu& cpu = process.machine.cpu;
    const Address start = untagged(cpu.read_address(Register::sp));
    const auto frame = process.machine.memory.try_read<SignalFrame>(start);
    CpuState state = cpu.state();
    if (!frame || !start.aligned_to(16) || !read_records(process.machine, start + sizeof(SignalFrame), state)) {
        return false;
    }
    state.general = frame->x_and_sp;
    state[Register::pc] = frame->pc;
    state[Register::nzcv] = frame->state & flag_bits;
    state.modes = frame->state & (pstate::dit | pstate::ssbs);
    cpu.restore(state);
    thread.branch_type = static_cast<BranchType>(frame->state >> branch_type_shift & 3);
    set_blocked(process, frame->mask);
    if (!thread.signal_stack.holds(start)) {
        thread.signal_stack = frame->stack;
    }
    if (Observer* observer = process.machine.observer) {
        observer->on_signal_return(start, frame->pc == frame->interrupted_pc &&
                                              frame->x_and_sp.back() == frame->interrupted_sp);
    }
    return true;
}

} // namespace abide::linux_os
