// What a prototype demands at a call, at a return and of the stores between them.

#include "abi_checks/values/value_flow.hpp"
#include <algorithm>

namespace abide {
namespace {

/// A union may hold a smaller member, and the bits round a bit-field need not be set. Nor need the end of a string, an
/// array that may have its length beside it, or members of which a bool beside them may say that they are unused.
template <typename Visit>
void for_each_needed_part(const Type& type, std::uint64_t offset, const Visit& visit) {
    if (type.kind == Type::Kind::structure) {
        const auto is_flag = [](const Member& member) { return member.type->kind == Type::Kind::boolean; };
        const bool has_flag = std::ranges::any_of(type.members, is_flag);
        for (const Member& member : type.members) {
            const bool may_be_unused =
                has_flag ? !is_flag(member) : member.type->kind == Type::Kind::array && type.members.size() > 1;
            if (member.bit_size == 0 && !may_be_unused) {
                for_each_needed_part(*member.type, offset + member.bit_offset / 8, visit);
            }
        }
    } else if (type.kind == Type::Kind::array) {
        const std::uint64_t needed = type.element->is_character ? std::min<std::uint64_t>(type.size, 1) : type.size;
        for (std::uint64_t start = 0; start < needed; start += type.element->size) {
            for_each_needed_part(*type.element, offset + start, visit);
        }
    } else if (type.kind != Type::Kind::overlay) {
        visit(offset, type.is_taken_as_byte ? 1 : type.size);
    }
}

bool is_needed_byte(const Type& type, std::uint64_t byte) {
    bool is_needed = false;
    for_each_needed_part(type, 0, [&](std::uint64_t offset, std::uint64_t size) {
        is_needed = is_needed || (offset <= byte && byte < offset + size);
    });
    return is_needed;
}

/// A wrapper does not know what a callee that came by pointer returns, and hands back whatever that left.
bool is_forwarded_result(const Scene& scene, const Taint& taint, const Piece& piece) {
    const Event& event = *taint.event;
    return (event.kind == Event::Kind::call || event.kind == Event::Kind::lucky_call ||
            event.kind == Event::Kind::narrow_result) &&
           taint.reg == piece.reg && !taint.first_reader && scene.decode(event.place).flow == Flow::indirect_call;
}

} // namespace

/// Any lane may be meant to be inactive, so only a register that was not set at all is reported.
void ValueFlow::check_scalable_value(const Scene& scene, const Place& place, Use how) {
    std::vector<Piece> pieces = place.pieces;
    for (const Register reg : place.predicates) {
        pieces.push_back({reg});
    }
    for (const Piece& piece : pieces) {
        if (const Undefined found = registers_.get_scalable(piece.reg).bytes(0, 1);
            found.bits != 0 && !found.taint.has_moved) {
            how.piece = &piece;
            how.reg = piece.reg;
            return report(scene, found, how);
        }
    }
}

void ValueFlow::check_value(const Scene& scene, const Type& type, const Place& place, Use how) {
    if (place.is_scalable) {
        return check_scalable_value(scene, place, how);
    }
    bool is_defined = true;
    const auto check_part = [&](std::uint64_t offset, std::uint64_t size) {
        for (const Piece& piece : place.pieces) {
            const std::uint64_t first = std::max(offset, piece.offset) - piece.offset;
            const std::uint64_t end = std::min(std::max(offset + size, piece.offset) - piece.offset, piece.size);
            const Address start = sp_ + piece.stack_offset + first;
            Undefined found;
            if (first < end) {
                found =
                    piece.reg == Register::none
                        ? memory_.get({start, start + std::min<std::uint64_t>(end - first, 16)})
                        : registers_.get(piece.reg, low_bits(static_cast<unsigned>(8 * (end - first))) << (8 * first));
            }
            if (found.bits != 0 && std::exchange(is_defined, false) &&
                (how.kind != Use::Kind::result || !is_forwarded_result(scene, found.taint, piece))) {
                how.piece = &piece;
                how.reg = piece.reg;
                report(scene, found, how);
            }
        }
    };
    place.by_address ? check_part(0, sizeof(Address)) : for_each_needed_part(type, 0, check_part);
    if (is_defined && type.is_whole_number() && type.size < 4 && scene.block.origin.author != Author::unknown) {
        const Piece& piece = place.pieces.front();
        how.piece = &piece;
        const auto bits = piece.reg != Register::none
                              ? static_cast<std::uint32_t>(registers_.value(piece.reg))
                              : scene.memory().try_read<std::uint8_t>(sp_ + piece.stack_offset).value_or(0);
        check_narrow_integer(scene, type, bits, (registers_.bits(piece.reg) & low_bits(32)) != 0, how);
    }
}

void ValueFlow::check_arguments(const Scene& scene, const Block& caller, const Signature& declared, bool is_tail_call) {
    const Signature* signature = &declared;
    const Address call = caller.last_instruction();
    if (declared.format) {
        const Register reg = declared.layout.arguments.back().pieces.front().reg;
        const Address format = untagged(scene.cpu().read_address(reg));
        const std::string_view readable =
            as_characters(scene.memory().bytes(format, scene.memory().accessible(format, page_size, Access::read)));
        if (registers_.bits(reg) == 0) {
            signature = &run_->signatures.with_format(declared, readable.substr(0, readable.find('\0')));
        }
    }
    const std::size_t findings_before = run_->undefined_uses;
    for (std::size_t index = 0; index < signature->layout.arguments.size() && run_->undefined_uses == findings_before;
         ++index) {
        const Use how{.kind = Use::Kind::argument, .instruction = call, .signature = signature, .parameter = index};
        const Place& place = signature->layout.arguments[index];
        if (is_tail_call || place.pieces.empty() || !report_argument_over_saves(scene, place.pieces.front(), how)) {
            check_value(scene, *signature->prototype.parameters[index].type, place, how);
        }
        // printf's %p only prints it.
        if (const Type& type = *signature->prototype.parameters[index].type;
            type.kind == Type::Kind::pointer && declared.is_of_library && run_->undefined_uses == findings_before &&
            (type.element || index < declared.prototype.named_count || declared.format == FormatFamily::scan)) {
            check_library_pointer(scene, place.pieces.front(), !type.element, how);
        }
    }
    if (signature->layout.result.by_address && run_->undefined_uses == findings_before) {
        check_result_address(scene, call, *signature, registers_.bits(Register::x8) != 0);
    }
    if (declared.is_of_library && run_->undefined_uses == findings_before) {
        check_library_accesses(scene, caller, *signature);
    }
    check_variadic_portability(scene, call, *signature);
}

void ValueFlow::check_return(const Scene& scene, Address pc) {
    Activation* activation = current(scene);
    if (activation == nullptr || target_ != scene.frame().return_address || sp_ != activation->entry_sp) {
        return;
    }
    // A callee-saved value that waited in a scratch register, and is right only by luck.
    for (const Register reg : standard_pcs.callee_saved & scene.frame().written & registers_.undefined()) {
        if (const Undefined found = registers_.get(reg, low_bits(64));
            found.bits != 0 && found.taint.event->kind == Event::Kind::call && found.taint.has_moved &&
            found.taint.reg != reg && scene.cpu().read(reg) == scene.entry_value(scene.stack.depth(), reg)) {
            report(scene, found, {.kind = Use::Kind::restored_register, .instruction = pc, .reg = reg});
        }
    }
    // Many a main ends with whatever its last call left in w0. Only a status that it has worked out is judged.
    if (const Undefined status = registers_.get(Register::x0, low_bits(8));
        activation->is_main && !activation->has_finding && status.bits != 0 && status.taint.has_moved &&
        status.taint.reg != Register::x0) {
        report(scene, status, {Use::Kind::system_call, pc, "the exit status", Register::x0});
    }
    if (activations_.size() == 1) {
        check_output(scene);
    }
    const Signature* signature = activation->seen_by_callee;
    if (signature == nullptr || activation->has_finding || scene.block.origin.author == Author::compiler) {
        return;
    }
    if (!signature->layout.result.by_address) {
        return check_value(scene, *signature->prototype.result, signature->layout.result,
                           {.kind = Use::Kind::result, .instruction = pc, .signature = signature});
    }
    std::optional<std::uint64_t> missing;
    for_each_needed_part(*signature->prototype.result, 0, [&](std::uint64_t offset, std::uint64_t size) {
        for (std::uint64_t byte = offset; byte < std::min(offset + size, activation->result_written.size()) && !missing;
             ++byte) {
            missing = activation->result_written[byte] ? missing : byte;
        }
    });
    if (missing) {
        report_unwritten_result(scene, pc, *signature, *missing);
    }
}

/// Whether the last activation has a prototype, and it or one of its private helpers is running.
bool ValueFlow::is_in_declared_routine(const Scene& scene) const {
    if (activations_.empty()) {
        return false;
    }
    const Activation& activation = activations_.back();
    return activation.seen_by_callee != nullptr && activation.is_exported && activation.stack == &scene.stack &&
           scene.frame().public_depth == activation.depth;
}

/// The load has just read the caller's part of the stack. The bytes that hold no declared argument are undefined.
void ValueFlow::mark_undeclared_arguments(const Step& next, Address pc, AddressRange bytes) {
    const Activation& activation = activations_.back();
    const Signature& signature = *activation.seen_by_callee;
    if (signature.prototype.is_variadic) {
        return;
    }
    const auto is_declared = [&](std::uint64_t offset) {
        return std::ranges::any_of(signature.layout.arguments, [&](const Place& place) {
            return std::ranges::any_of(place.pieces, [&](const Piece& piece) {
                return piece.reg == Register::none && piece.stack_offset <= offset &&
                       offset < piece.stack_offset + piece.room;
            });
        });
    };
    for (const ByteMove& move : next.moves) {
        const std::uint64_t start = bytes.start + move.in_memory - activation.entry_sp;
        Bits undeclared = 0;
        for (unsigned byte = 0; byte < move.size; ++byte) {
            undeclared |= is_declared(start + byte) ? 0 : Bits{0xff} << (8 * (move.in_register + byte));
        }
        if (undeclared != 0) {
            Event& event = run_->events.at(Event::Kind::past_arguments, pc);
            event.signature = &signature;
            event.stack_offset = bytes.start - activation.entry_sp;
            registers_.set(move.reg, {registers_.bits(move.reg) | undeclared,
                                      {.event = &event, .first_reader = pc, .reg = move.reg, .has_moved = true}});
        }
    }
}

/// A later store may still replace an undefined byte, so it is reported only if it is there at the return.
void ValueFlow::note_output(const Step& next, Address pc, AddressRange bytes) {
    constexpr std::size_t most_bytes = 64 * kibibyte;
    undefined_output_.erase(undefined_output_.lower_bound(bytes.start), undefined_output_.lower_bound(bytes.end));
    const auto& buffers = run_->buffers->all;
    const auto buffer = std::ranges::find_if(
        buffers, [&](const GivenBuffer& each) { return !each.is_read_only && each.bytes.overlaps(bytes); });
    if (buffer == buffers.end() || buffer->element == nullptr || undefined_output_.size() > most_bytes) {
        return;
    }
    for_each_stored_part(next, pc, bytes, [&](AddressRange part, const Undefined& value) {
        for (unsigned byte = 0; byte < part.size(); ++byte) {
            const Address place = part.start + byte;
            if ((value.bits >> (8 * byte) & 0xff) != 0 && buffer->bytes.contains(place)) {
                undefined_output_[place] = {value.taint, pc, &*buffer};
            }
        }
    });
}

void ValueFlow::check_output(const Scene& scene) {
    const GivenBuffer* ended = nullptr;
    for (const auto& [place, output] : std::exchange(undefined_output_, {})) {
        const GivenBuffer& buffer = *output.buffer;
        const std::uint64_t offset = place - buffer.bytes.start;
        // What follows a string's end is of no account. This is the first undefined byte, so those before it are set.
        if (&buffer != ended && buffer.element->is_character &&
            scene.memory().string(buffer.bytes.start, offset).size() < offset) {
            ended = &buffer;
        }
        if (&buffer != ended && is_needed_byte(*buffer.element, offset % buffer.element->size)) {
            const std::int64_t index = place.rounded_down(buffer.element->alignment).distance_from(buffer.pointer()) /
                                       static_cast<std::int64_t>(buffer.element->size);
            const std::string name =
                buffer.bytes.size() == buffer.element->size ? buffer.name : text("{}[{}]", buffer.name, index);
            return report(scene, {1, output.taint}, {Use::Kind::output, output.store, name, output.taint.reg});
        }
    }
}

void ValueFlow::check_store(const Scene& scene, const MemoryAccess& access, Address pc, AddressRange bytes) {
    Activation& activation = activations_.back();
    const AddressRange block = activation.result_block;
    for (Address byte = std::max(bytes.start, block.start);
         byte < std::min(bytes.end, block.start + activation.result_written.size()); byte = byte + 1) {
        activation.result_written[byte - block.start] = true;
    }
    if (!pointers_.contains(access.base) || !is_in_declared_routine(scene)) {
        return;
    }
    const Signature& signature = *activation.seen_by_callee;
    if (access.base != Register::sp && result_pointers_.contains(access.base)) {
        if (bytes.start < block.start || bytes.end > block.end) {
            activation.has_finding = true;
            report_result_overrun(scene, pc, signature, bytes.end.distance_from(block.start));
        }
        return;
    }
    const Address limit = activation.entry_sp + Address{signature.layout.stack_size}.rounded_up(sizeof(Address)).value;
    if (bytes.end > limit && !signature.prototype.is_variadic && !scene.frame().sp_replaced &&
        (scene.block.sp_source != SpSource::replaced || sp_ <= activation.entry_sp) && access.index == Register::none &&
        scene.stack.bounds.contains(bytes.start)) {
        report_caller_frame_write(scene, pc, bytes.end - limit);
    }
}

} // namespace abide
