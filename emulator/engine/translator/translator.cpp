#include "emulator/engine/translator/translator.hpp"

#include "emulator/engine/translator/block_writer.hpp"
#include "emulator/engine/unicorn/unicorn_engine.hpp"
#include "emulator/memory/code.hpp"
#include "emulator/memory/host_faults.hpp"
#include "loader/layout.hpp"

#include <limits>

namespace abide::x64 {
namespace {

using namespace Xbyak::util;
using Link = InlineChecks::Link;
using Part = InlineChecks::Position::Part;
using Reason = ExitRecord::Reason;

/// Far from both ends of the range, so that neither spending nor `interrupt` can overflow it.
constexpr std::int64_t largest_budget = std::numeric_limits<std::int64_t>::max() / 4;

class BlockTranslator final : public Translator, FaultCatcher {
public:
    BlockTranslator(Core& core, UnicornEngine& unicorn, InlineChecks* checks, std::size_t capacity)
        : core_(core), unicorn_(unicorn), checks_(checks), as_(capacity), runtime_(as_, core),
          context_(runtime_.context), entry_size_(checks != nullptr ? checks->entry_size() : sizeof(CallEntry)) {
        // Nothing returns through the first entry. Its return address is one that no block can have.
        Code nowhere = as_.cold([&] { runtime_.emit_exit({.reason = Reason::unmatched_return}); });
        new (first_entry()) CallEntry{nowhere, {0xdead'0000'0000'0001}};
        if (checks_ != nullptr) {
            Code notify = as_.cold([&] {
                runtime_.emit_exit({.reason = Reason::notice});
                as_.ret();
            });
            checks_->attach(as_, runtime_.stack_top, notify);
        }
        as_.mark();
    }

    Stop run() override {
        const std::int64_t budget = std::min(core_.budget.value_or(0), largest_budget);
        context_.budget = budget;
        context_.read_only_pointer = core_.read_only_pointer;
        adopt_habits(habits_.tags_pointers);
        runtime_.import_status(core_.state);
        FaultCatcher::install(this);
        const std::unique_ptr<BlockTranslator, void (*)(BlockTranslator*)> leave(this, [](BlockTranslator* self) {
            FaultCatcher::install(nullptr);
            self->runtime_.export_status(self->core_.state);
        });
        stop_.reset();
        for (const std::uint8_t* code = begin_block(nullptr, core_.state.pc()); code != nullptr;) {
            code = attend(runtime_.enter(code, core_.state, core_.memory->window()));
        }
        if (core_.budget) {
            *core_.budget -= budget - (context_.budget < -largest_budget ? context_.budget + 2 * largest_budget
                                                                         : context_.budget.load());
        }
        return core_.is_halted || !stop_ ? Halted{} : *stop_;
    }

    /// Generated code tests the budget in every loop, whether there is one or not.
    void interrupt() override {
        if (context_.budget >= -largest_budget) {
            context_.budget -= 2 * largest_budget;
        }
    }
    void forget_code(AddressRange range) override {
        if (cache_) {
            cache_->forget(range);
        }
    }
    void clear_exclusive() override {
        context_.exclusive_address = no_exclusive_address;
        unicorn_.clear_exclusive();
    }
    void forget_all_code() override { must_forget_all_ = true; }
    [[nodiscard]] std::uint64_t translated_blocks() const override { return translated_blocks_; }

private:
    [[nodiscard]] std::byte* first_entry() const { return runtime_.stack_top - entry_size_; }

    bool catch_fault(const siginfo_t& /*info*/, ucontext_t& host) override {
        greg_t* registers = &host.uc_mcontext.gregs[0];
        const auto* code = std::bit_cast<const std::uint8_t*>(registers[REG_RIP]);
        if (!as_.holds(code)) {
            return false;
        }
        context_.fault = cache_->instruction_at(code);
        registers[REG_RCX] = std::bit_cast<greg_t>(&context_.fault);
        registers[REG_RIP] = std::bit_cast<greg_t>(runtime_.leave_routine());
        return true;
    }

    /// Returns whether they have changed.
    bool adopt_habits(bool tags_pointers) {
        constexpr std::uint64_t flush_to_zero = 1U << 24;
        constexpr std::uint64_t half_precision_modes = 1U << 19 | 1U << 26;
        const std::uint64_t fpcr = core_.state[Register::fpcr];
        const Habits now{tags_pointers, habits_.flushes_to_zero || (fpcr & flush_to_zero) != 0,
                         habits_.alters_half_precision || (fpcr & half_precision_modes) != 0, core_.budget.has_value(),
                         core_.state.vector_size > segment_size};
        const bool have_changed = std::exchange(habits_, now) != now;
        must_forget_all_ = must_forget_all_ || have_changed;
        return have_changed;
    }

    /// Returns whether all code has been dropped.
    bool make_room() {
        if (!std::exchange(must_forget_all_, false) && !as_.is_nearly_full()) {
            return false;
        }
        as_.reset_to_mark();
        cache_.reset();
        cache_ = std::make_unique<CodeCache>(as_, runtime_);
        return true;
    }

    template <typename Cause>
    std::nullptr_t stop(const Cause& cause, Address pc) {
        stop_.emplace(cause);
        core_.state[Register::pc] = pc.value;
        if (auto* fault = std::get_if<Fault>(&*stop_)) {
            fault->pc = pc;
        }
        return nullptr;
    }

    void catch_up(const Translation& translation, Part part, Address pc) {
        if (checks_ != nullptr) {
            checks_->catch_up(context_.stack_pointer, {translation.name, part, pc});
        }
    }

    /// Does what generated code has left for. Returns where it goes on, or null at a stop.
    const std::uint8_t* attend(const ExitRecord& record) {
        if (record.reason == Reason::edge) {
            Edge& edge = cache_->edge(record.index);
            const Address target =
                edge.table != nullptr || edge.flow == Flow::ret ? Address{context_.target} : edge.target;
            catch_up(*edge.from, edge.is_after_call ? Part::before_block : Part::after_block, target);
            return begin_block(&edge, target);
        }
        if (record.reason == Reason::unmatched_return) {
            return begin_block(nullptr, {context_.target});
        }
        const auto* after_record = reinterpret_cast<const std::uint8_t*>(&record + 1);
        if (record.reason == Reason::notice) {
            checks_->on_notice(context_.stack_pointer + sizeof(Code));
            return after_record;
        }
        const Translation& translation = cache_->translation(record.index);
        const Address pc = translation.range.start + record.instruction * instruction_size;
        core_.state[Register::pc] = pc.value;
        switch (record.reason) {
        case Reason::check:
            if (checks_->on_instruction(context_.stack_pointer, {translation.name, Part::in_block, pc})) {
                prepare_to_enter(translation, false);
            }
            return core_.is_halted ? stop(Halted{}, pc) : after_record;
        case Reason::step:
            return step(translation, pc, after_record);
        case Reason::entry:
            catch_up(translation, Part::before_block, pc);
            return begin_block(nullptr, pc);
        case Reason::system_call:
            catch_up(translation, Part::after_block, translation.range.end);
            return stop(SupervisorCall{}, translation.range.end);
        default:
            return examine_access(translation, pc, record.reason == Reason::bad_address);
        }
    }

    const std::uint8_t* step(const Translation& translation, Address pc, const std::uint8_t* after) {
        runtime_.export_status(core_.state);
        const std::optional<Fault> fault = unicorn_.step();
        runtime_.import_status(core_.state);
        if (const Address target = core_.state.pc(); !fault && target != pc) {
            catch_up(translation, Part::after_block, target);
            return begin_block(nullptr, target);
        }
        if (!fault && !adopt_habits(habits_.tags_pointers)) {
            return after;
        }
        catch_up(translation, Part::in_block, pc);
        // Only a write of FPCR changes a habit, and it can be made twice.
        return fault ? stop(*fault, pc) : translate_rest(translation.range, pc);
    }

    /// The access has faulted on the host, or was not tried because of its address.
    const std::uint8_t* examine_access(const Translation& translation, Address pc, bool was_not_tried) {
        catch_up(translation, Part::in_block, pc);
        const Instruction instruction = decode_at(*core_.memory, pc);
        const MemoryAccess access = instruction.memory.value_or(MemoryAccess{});
        const AddressRange bytes = access.range(core_.state, pc);
        if (was_not_tried && bytes.start < address_space_end) {
            adopt_habits(true);
            return translate_rest(translation.range, pc);
        }
        // Only Unicorn knows which of an atomic access's faults comes first. Its exclusive monitor is another, though.
        const bool is_atomic = instruction.opcode >= Opcode::ordered_access &&
                               instruction.opcode < Opcode::zero_block &&
                               (instruction.opcode != Opcode::exclusive_access || access.reads);
        for (const Access kind : {Access::read, Access::write}) {
            // A copy or a fill has no size here. Generated code makes it only if each block lies within one page.
            const bool is_source = kind == Access::read && access.source != Register::none;
            const Address start = is_source ? Address{core_.state.read(access.source)} : bytes.start;
            for (const Address byte : {start, start + (std::max<std::uint64_t>(bytes.size(), 1) - 1)}) {
                if (const auto fault = fault_on_page(*core_.memory, byte, kind);
                    fault && (kind == Access::read ? access.reads : access.writes)) {
                    return stop(is_atomic || instruction.is_interpreted ? unicorn_.step().value_or(*fault) : *fault,
                                pc);
                }
            }
        }
        // Another process has made the file longer in the meantime.
        return translate_rest(translation.range, pc);
    }

    void decode_block(Address start) {
        instructions_.clear();
        for (Address pc = start;
             instructions_.empty() || !is_last_of_block(instructions_.back(), pc - instruction_size);
             pc = pc + instruction_size) {
            instructions_.push_back(decode_at(*core_.memory, pc));
        }
    }

    BlockWriter writer_for(std::uint32_t translation) {
        return {as_, runtime_, *cache_, core_, checks_, habits_, translation, instructions_};
    }

    [[nodiscard]] InlineChecks::BlockName current_name() const {
        return checks_ != nullptr ? checks_->current_block() : InlineChecks::BlockName{};
    }

    /// For going on in the middle of a block.
    const std::uint8_t* translate_rest(AddressRange block, Address pc) {
        make_room();
        decode_block(block.start);
        const std::uint32_t index = cache_->add_translation(block, current_name());
        writer_for(index).write_rest((pc - block.start) / instruction_size);
        return prepare_to_enter(cache_->translation(index), false);
    }

    const Translation& translate(AddressRange block, InlineChecks::BlockName name) {
        if (instructions_.empty()) {
            decode_block(block.start);
        }
        core_.memory->watch_code(block.start);
        const std::uint32_t index = cache_->add_translation(block, name);
        writer_for(index).write();
        cache_->publish(cache_->translation(index));
        ++translated_blocks_;
        return cache_->translation(index);
    }

    const std::uint8_t* prepare_to_enter(const Translation& translation, bool is_at_start = true) {
        const std::size_t most = static_cast<std::size_t>(first_entry() - runtime_.stack_bottom) / entry_size_;
        const std::size_t entries = checks_ != nullptr ? std::min(checks_->before_running(is_at_start), most) : most;
        context_.stack_pointer = first_entry();
        context_.stack_limit = first_entry() - entries * entry_size_;
        return translation.body;
    }

    /// Tells the observer of the block, and links the edge that led there, if there is one.
    const std::uint8_t* begin_block(Edge* edge, Address target) {
        if (core_.is_halted) {
            return stop(Halted{}, target);
        }
        if (edge != nullptr && needs_landing_pad(edge->flow)) {
            if (const auto fault = landing_fault(*core_.memory, edge->from->range.end - instruction_size, target)) {
                return stop(*fault, target);
            }
        }
        if (edge != nullptr && context_.budget < 0 &&
            may_close_loop(edge->flow, edge->from->range.end - instruction_size, target)) {
            return stop(BudgetSpent{}, target);
        }
        edge = make_room() || untagged(target) != target ? nullptr : edge;
        const Address start = untagged(target);
        instructions_.clear();
        const Translation* recent = cache_->any_variant(start);
        if (recent == nullptr) {
            if (!start.aligned_to(instruction_size)) {
                return stop(Fault{.kind = Fault::Kind::misaligned_pc}, target);
            }
            if (const auto fault = fault_on_page(*core_.memory, start, Access::execute)) {
                return stop(*fault, target);
            }
            decode_block(start);
            core_.note_fetch({start, start + instructions_.size() * instruction_size});
        }
        const AddressRange block =
            recent != nullptr ? recent->range : AddressRange{start, start + instructions_.size() * instruction_size};
        if (core_.observer != nullptr) {
            core_.state[Register::pc] = start.value;
            core_.observer->on_block(start, static_cast<std::uint32_t>(block.size()));
            if (core_.is_halted) {
                return stop(Halted{}, start);
            }
        }
        const InlineChecks::BlockName name = current_name();
        const Translation* known = cache_->find(start, name.variant);
        if (const Link link = edge != nullptr ? classify(*edge, start) : Link::refused; link != Link::refused) {
            return prepare_to_enter(link_edge(*edge, link, block, name, known));
        }
        return prepare_to_enter(known != nullptr ? *known : translate(block, name));
    }

    [[nodiscard]] Link classify(const Edge& edge, Address target) const {
        if (CodeCache::is_linked(edge, target) || (edge.flow == Flow::ret && edge.table == nullptr)) {
            return Link::refused;
        }
        const Link plain = edge.flow == Flow::call || edge.flow == Flow::indirect_call ? Link::plain_call : Link::jump;
        return checks_ != nullptr ? checks_->classify_edge(edge.from->name, plain, edge.is_after_call) : plain;
    }

    /// Writes the host's call, and the edge for its return.
    Jump write_call(const Edge& edge, Link link) {
        const Address return_address = edge.from->range.end;
        if (link == Link::plain_call) {
            as_.push(as_.use(Register::lr, rcx));
        }
        const Jump call = as_.call_code();
        as_.add(rsp, static_cast<std::uint32_t>((link == Link::plain_call ? sizeof(CallEntry) : entry_size_) -
                                                sizeof(Code)));
        Edge& after = cache_->add_edge({.from = edge.from, .target = return_address, .is_after_call = true});
        after.jump = as_.jump(after.stub);
        return call;
    }

    /// Whether the edge can never need unlinking: the block that it leaves would be forgotten with its target.
    [[nodiscard]] bool is_permanent(const Edge& edge, Address target) const {
        const Mapping& mapping = *core_.memory->find(target);
        return !edge.is_after_call && !mapping.permissions.write && !mapping.shared &&
               edge.from->range.start.rounded_down(page_size) == target.rounded_down(page_size);
    }

    const Translation& link_edge(Edge& edge, Link link, AddressRange block, InlineChecks::BlockName name,
                                 const Translation* known) {
        const bool replaces_jump = edge.table == nullptr && cache_->take_back_jump(edge);
        Code start = as_.here();
        if (link != Link::jump) {
            as_.cmp(rsp, as_.at(context_.stack_limit));
            as_.jump(If::below_or_equal, edge.stub);
        }
        if (checks_ != nullptr && !edge.is_after_call) {
            checks_->emit_edge(edge.from->name, edge.stub);
        }
        const bool has_code = as_.here() != start;
        if (replaces_jump && !has_code && known == nullptr && is_permanent(edge, block.start)) {
            edge.jump = {};
            return translate(block, name);
        }
        std::optional<Jump> onward;
        if (link != Link::jump) {
            onward = write_call(edge, link);
        } else if (has_code ? known != nullptr : replaces_jump) {
            onward = as_.jump();
        }
        const Translation& next = known != nullptr ? *known : translate(block, name);
        if (onward) {
            onward->point_to(next.entry);
        }
        if (replaces_jump) {
            cache_->link(edge, block.start, nullptr);
        } else {
            cache_->link(edge, block.start, has_code ? start : next.entry);
        }
        return next;
    }

    Core& core_;
    UnicornEngine& unicorn_;
    InlineChecks* checks_;
    Assembler as_;
    Runtime runtime_;
    Context& context_;
    std::size_t entry_size_;
    std::unique_ptr<CodeCache> cache_;
    Habits habits_;
    bool must_forget_all_ = true;
    std::vector<Instruction> instructions_; ///< Of the block that is about to run, if it has had to be decoded.
    std::optional<Stop> stop_;
    std::uint64_t translated_blocks_ = 0;
};

} // namespace
} // namespace abide::x64

namespace abide {

bool Translator::runs_on_host() {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c") &&
           __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("lzcnt");
}

std::unique_ptr<Translator> Translator::make(Core& core, UnicornEngine& unicorn, InlineChecks* checks,
                                             std::size_t capacity) {
    return std::make_unique<x64::BlockTranslator>(core, unicorn, checks, capacity);
}

} // namespace abide
