#include "abi_checks/code/idle_blocks.hpp"

#include "loader/layout.hpp"
#include <algorithm>
#include <set>

namespace abide {
namespace {

/// Of guest code. The engine crashes if its buffer fills up while it is translating on request.
constexpr std::uint64_t most_bytes_translated = 2 * mebibyte;

/// Translating a block costs about as much as a lap of its hook, and few of those known ever run again.
constexpr std::uint64_t blocks_for_a_lap = 8;

std::vector<Address> successors(const Block& block) {
    std::vector<Address> next(block.exit == Flow::jump || block.exit == Flow::call ? 0 : 1, block.end());
    if (block.branch_target) {
        next.push_back(block.branch_target);
    }
    return next;
}

} // namespace

bool IdleBlocks::is_idle(const Block& block, const Ways& ways) {
    return block.may_be_idle && !block.was_called && !block.had_first_use && !ways.ends_passage &&
           !block.writes.intersects(ways.unwritten) && (block.exit != Flow::jump || block.exit_alarm.empty());
}

void IdleBlocks::note_first_run(Block& block, RegisterSet unwritten) {
    ++known_blocks_;
    known_bytes_ += block.size;
    if (block.origin.is_go) {
        return;
    }
    if (!block.origin.trusted && !block.is_stub) {
        block.assumed_written = RegisterSet::span(x_register(18), v_register(31));
    }
    note_new_way(block, unwritten);
}

void IdleBlocks::note_new_way(Block& block, RegisterSet unwritten) {
    block.assumed_written = block.assumed_written - unwritten;
    block.concerns = block.own_concerns | block.assumed_written;
    new_ways_.emplace_back(&block, unwritten);
    if (!busy_.empty()) {
        catch_up();
    }
}

void IdleBlocks::catch_up() {
    for (const auto& [block, unwritten] : new_ways_) {
        // The ways to it that were found before it ran go on from it too.
        follow_ways(*block, unwritten | (ways_[block->start.value].unwritten - block->writes));
    }
    new_ways_.clear();
}

void IdleBlocks::follow_ways(const Block& block, RegisterSet unwritten) {
    struct Edge {
        Address to;
        RegisterSet unwritten;
        bool ends_passage;
    };
    std::vector<Edge> edges;
    const auto leave = [&](const Block& from, RegisterSet still_unwritten) {
        // A write that follows a restore is what a finding would have to name.
        still_unwritten |= from.watched ? from.reloads : RegisterSet{};
        const bool is_call = from.exit == Flow::call || from.exit == Flow::indirect_call;
        const bool is_passage =
            is_call || from.irregular || from.link_by_hand || !from.saved_values.registers().empty();
        if (from.branch_target) {
            edges.push_back({from.branch_target,
                             is_call ? RegisterSet::span(Register::x0, v_register(31)) : still_unwritten, is_passage});
        }
        if (from.exit <= Flow::conditional || is_call) {
            edges.push_back({from.end(), still_unwritten, is_passage});
        }
    };
    for (leave(block, unwritten); !edges.empty();) {
        const Edge edge = edges.back();
        edges.pop_back();
        Ways& ways = ways_[edge.to.value];
        const RegisterSet added = edge.unwritten - ways.unwritten;
        ways.unwritten |= added;
        ways.ends_passage = ways.ends_passage || edge.ends_passage;
        const Block* next = blocks_->find(edge.to);
        if (next != nullptr && ways.is_chosen && !is_idle(*next, ways)) {
            ways.is_chosen = false;
            cpu_->hook_again({next->start, next->end()});
        }
        if (next != nullptr && !added.empty()) {
            leave(*next, added - next->writes);
        }
    }
}

bool IdleBlocks::note_lap(Block& block) {
    block.runs_left = Block::lap;
    catch_up();
    Ways& ways = ways_[block.start.value];
    if (ways.is_chosen || ways.keeps_time || !is_idle(block, ways) || !cpu_->can_unhook() ||
        blocks_->has_writable_code() || known_bytes_ + bytes_translated_again_ > most_bytes_translated) {
        return false;
    }
    if (!std::exchange(ways.is_busy, true)) {
        busy_.push_back(block.start);
    }
    return ++laps_ * blocks_for_a_lap >= known_blocks_ * patience_;
}

/// Whether chosen blocks alone lead from it back to it.
bool IdleBlocks::closes_loop(const Block& block) const {
    std::set<Address> seen;
    for (std::vector<Address> waiting = successors(block); !waiting.empty();) {
        const Address next = waiting.back();
        waiting.pop_back();
        if (next == block.start) {
            return true;
        }
        if (const auto ways = ways_.find(next.value);
            ways != ways_.end() && ways->second.is_chosen && seen.insert(next).second) {
            std::ranges::copy(successors(*blocks_->find(next)), std::back_inserter(waiting));
        }
    }
    return false;
}

std::vector<Address> IdleBlocks::choose(bool keeps_loops) {
    laps_ = 0;
    patience_ *= 2;
    bytes_translated_again_ += known_bytes_;
    // Those that are only warm go along, which saves a later round.
    blocks_->for_each([&](const Block& block) {
        if (block.may_be_idle && block.runs_left < Block::lap - Block::lap / 16 &&
            !std::exchange(ways_[block.start.value].is_busy, true)) {
            busy_.push_back(block.start);
        }
    });
    for (const Address start : busy_) {
        ways_[start.value].is_chosen = false;
    }
    std::vector<Address> chosen;
    for (const Address start : busy_) {
        Ways& ways = ways_[start.value];
        const Block* block = blocks_->find(start);
        ways.keeps_time = keeps_loops && block != nullptr && closes_loop(*block);
        ways.is_chosen = block != nullptr && is_idle(*block, ways) && !ways.keeps_time;
        if (ways.is_chosen) {
            chosen.push_back(start);
        }
    }
    return chosen;
}

} // namespace abide
