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

} // namespace

void ValueFlow::check_value(const Scene& scene, const Type& type, const Place& place, Use how) {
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
            if (found.bits != 0 && std::exchange(is_defined, false)) {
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
                              ? static_cast<std::uint32_t>(value(piece.reg))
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
            signature = &inquiry_->signatures.with_format(declared, readable.substr(0, readable.find('\0')));
        }
    }
    const std::size_t findings_before = inquiry_->undefined_uses;
    for (std::size_t index = 0;
         index < signature->layout.arguments.size() && inquiry_->undefined_uses == findings_before; ++index) {
        const Use how{.kind = Use::Kind::argument, .instruction = call, .signature = signature, .parameter = index};
        const Place& place = signature->layout.arguments[index];
        if (is_tail_call || place.pieces.empty() || !report_argument_over_saves(scene, place.pieces.front(), how)) {
            check_value(scene, *signature->prototype.parameters[index].type, place, how);
        }
        // printf's %p only prints it.
        if (const Type& type = *signature->prototype.parameters[index].type;
            type.kind == Type::Kind::pointer && declared.is_of_library && inquiry_->undefined_uses == findings_before &&
            (type.element || index < declared.prototype.named_count || declared.format == FormatFamily::scan)) {
            check_library_pointer(scene, place.pieces.front(), !type.element, how);
        }
    }
    if (signature->layout.result.by_address && inquiry_->undefined_uses == findings_before) {
        check_result_address(scene, call, *signature, registers_.bits(Register::x8) != 0);
    }
    check_variadic_portability(scene, call, *signature);
}

void ValueFlow::check_return(const Scene& scene, Address pc) {
    Activation* activation = current(scene);
    if (activation == nullptr || target_ != scene.frame().return_address || sp_ != activation->entry_sp) {
        return;
    }
    // A callee-saved value that waited in a scratch register, and is right only by luck.
    for (const Register reg : inquiry_->policy.platform.callee_saved & scene.frame().written & registers_.undefined()) {
        if (const Undefined found = registers_.get(reg, low_bits(64));
            found.bits != 0 && found.taint.event->kind == Event::Kind::call && found.taint.has_moved &&
            found.taint.reg != reg && scene.cpu().read(reg) == scene.entry_value(scene.stack.depth(), reg)) {
            report(scene, found, {.kind = Use::Kind::restored_register, .instruction = pc, .reg = reg});
        }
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

void ValueFlow::check_store(const Scene& scene, const MemoryAccess& access, Address pc, AddressRange bytes) {
    Activation& activation = activations_.back();
    const AddressRange block = activation.result_block;
    for (Address byte = std::max(bytes.start, block.start);
         byte < std::min(bytes.end, block.start + activation.result_written.size()); byte = byte + 1) {
        activation.result_written[byte - block.start] = true;
    }
    if (!pointers_.contains(access.base) || !activation.is_exported || activation.stack != &scene.stack ||
        scene.frame().public_depth != activation.depth) {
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
        access.index == Register::none && scene.stack.bounds.contains(bytes.start)) {
        report_caller_frame_write(scene, pc, bytes.end - limit);
    }
}

} // namespace abide
