#include "emulator/engine/translator/code_cache.hpp"

#include <algorithm>

namespace abide::x64 {

using namespace Xbyak::util;

const Translation* CodeCache::find(Address start, std::uint32_t variant) {
    if (const Translation* found = recent(start); found != nullptr && found->name.variant == variant) {
        return found;
    }
    const auto found = by_key_.find(Key(start, variant));
    return found != by_key_.end() ? recent_[slot_of(start)] = *found : nullptr;
}

std::uint32_t CodeCache::add_translation(AddressRange range, InlineChecks::BlockName name) {
    translations_.push_back({range, name});
    return static_cast<std::uint32_t>(translations_.size() - 1);
}

void CodeCache::publish(const Translation& translation) {
    const Address start = translation.range.start;
    by_key_.erase(&translation); // An older one of the same block and variant.
    by_key_.insert(&translation);
    recent_[slot_of(start)] = &translation;
    pages_[start].translations.push_back(&translation);
}

Edge& CodeCache::add_edge(Edge edge) {
    edge.stub = as_->cold([&] { runtime_->emit_exit({.index = static_cast<std::uint32_t>(edges_.size())}); });
    return edges_.emplace_back(edge);
}

void CodeCache::write_indirect_jump(Edge& edge) {
    Assembler& as = *as_;
    edge.table = &as.allocate<TargetTable>();
    resize_table(edge, 1);
    Jump found;
    const std::uint8_t* search_on = as.cold([&] {
        Code again = as.here();
        as.cmp(qword[rcx], 0);
        as.jump(If::equal, edge.stub);
        as.add(rcx, sizeof(TargetTable::Entry));
        as.cmp(rax, ptr[rcx]);
        as.jump(If::not_equal, again);
        found = as.jump();
    });
    as.imul(ecx, eax, TargetTable::hash_factor);
    as.shr(ecx, TargetTable::hash_shift);
    as.and_(ecx, as.at(edge.table->offset_mask));
    as.add(rcx, as.at(edge.table->entries));
    as.cmp(rax, ptr[rcx]);
    as.jump(If::not_equal, search_on);
    as.land(found);
    as.jmp(ptr[rcx + offsetof(TargetTable::Entry, code)]);
}

/// Its own, or the empty one where it would go.
TargetTable::Entry& CodeCache::entry_for(const TargetTable& table, Address target) {
    const std::uint32_t hash =
        static_cast<std::uint32_t>(target.value) * TargetTable::hash_factor >> TargetTable::hash_shift;
    TargetTable::Entry* entry = table.entries + (hash & table.offset_mask) / sizeof(TargetTable::Entry);
    while (entry->target && entry->target != target) {
        ++entry;
    }
    return *entry;
}

/// A search never wraps round: there is room past the end for every entry that the table may hold, and an empty one.
void CodeCache::resize_table(Edge& edge, std::uint32_t size) {
    const auto room_for = [](std::size_t slots) { return slots + slots / 4 + 1; };
    TargetTable& table = *edge.table;
    const std::span old(table.entries,
                        table.count != 0 ? room_for(table.offset_mask / sizeof(TargetTable::Entry) + 1) : 0);
    table.entries = std::pmr::polymorphic_allocator<TargetTable::Entry>(&arena_).allocate(room_for(size));
    std::uninitialized_fill_n(table.entries, room_for(size), TargetTable::Entry{{}, edge.stub});
    table.offset_mask = static_cast<std::uint32_t>((size - 1) * sizeof(TargetTable::Entry));
    for (const TargetTable::Entry& entry : old) {
        if (entry.target) {
            entry_for(table, entry.target) = entry;
        }
    }
}

bool CodeCache::is_linked(const Edge& edge, Address target) {
    return edge.table != nullptr ? entry_for(*edge.table, target).code != edge.stub : edge.is_linked;
}

bool CodeCache::take_back_jump(Edge& edge) {
    if (Edge* other = edge.other_way; other != nullptr && other->jump.end == as_->here() && !other->is_linked) {
        edge.jump.end[-Assembler::jump_size] ^= 1; // The opposite condition.
        std::swap(edge.jump, other->jump);
        other->jump.point_to(other->stub);
        edge.other_way = nullptr;
    }
    if (edge.jump.end != as_->here() || edge.other_way != nullptr) {
        return false;
    }
    as_->rewind_to(edge.jump.end - Assembler::jump_size);
    return edge.is_jump_replaced = true;
}

void CodeCache::link(Edge& edge, Address target, const std::uint8_t* code) {
    pages_[target].links.emplace_back(&edge, target);
    if (edge.table == nullptr) {
        edge.is_linked = true;
        if (code != nullptr) {
            edge.jump.point_to(code);
        }
        return;
    }
    TargetTable& table = *edge.table;
    if (!entry_for(table, target).target) {
        const auto size = static_cast<std::uint32_t>(table.offset_mask / sizeof(TargetTable::Entry) + 1);
        if (table.count + 1 > std::max(size / 4, 1U)) {
            resize_table(edge, std::max(2 * size, 8U));
        }
        ++table.count;
    }
    entry_for(table, target) = {target, code};
}

void CodeCache::forget(AddressRange range) {
    for (const Page& page : pages_.touched_by(range)) {
        for (const Translation* translation : page.translations) {
            by_key_.erase(translation);
            recent_[slot_of(translation->range.start)] = nullptr;
        }
        for (const auto& [edge, target] : page.links) {
            if (edge->table != nullptr) {
                entry_for(*edge->table, target).code = edge->stub;
                continue;
            }
            edge->is_linked = false;
            if (edge->is_jump_replaced) {
                edge->jump.end[-Assembler::jump_size] = Assembler::jump_opcode;
            }
            edge->jump.point_to(edge->stub);
        }
    }
    pages_.erase(range);
}

ExitRecord CodeCache::instruction_at(const std::uint8_t* code) const {
    return std::prev(std::ranges::upper_bound(instructions_, code, {}, [](const auto& each) { return each.first; }))
        ->second;
}

} // namespace abide::x64
