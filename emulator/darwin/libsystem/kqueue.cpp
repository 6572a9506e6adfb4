// kqueue, for descriptors, timers and the program's own events.
//
// A kqueue's descriptor is an epoll of the host's, which holds the descriptors that are watched for reading. epoll
// takes a descriptor only once, so those that are watched for writing are in a second epoll, inside the first. Timers
// and the program's own events are kept here. A thread waits for those on a futex that stands for the kqueue.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

// NOLINTNEXTLINE(performance-enum-size): the size in a kevent
enum EventFilter : std::int16_t { for_reading = -1, for_writing = -2, for_timer = -7, for_user = -10 };
enum EventFlag : std::uint16_t {
    event_add = 1,
    event_delete = 2,
    event_enable = 4,
    event_disable = 8,
    event_one_shot = 0x10,
    event_clear = 0x20,
    event_receipt = 0x40,
    event_dispatch = 0x80,
    event_error = 0x4000,
    event_end_of_file = 0x8000,
};
constexpr std::uint32_t note_trigger = 0x100'0000;
constexpr std::uint32_t users_bits = 0xff'ffff;

constexpr std::array event_constants{Constant{"EVFILT_READ", for_reading},   Constant{"EVFILT_WRITE", for_writing},
                                     Constant{"EVFILT_TIMER", for_timer},    Constant{"EVFILT_USER", for_user},
                                     Constant{"EV_ADD", event_add},          Constant{"EV_DELETE", event_delete},
                                     Constant{"EV_ENABLE", event_enable},    Constant{"EV_DISABLE", event_disable},
                                     Constant{"EV_ONESHOT", event_one_shot}, Constant{"EV_CLEAR", event_clear},
                                     Constant{"EV_RECEIPT", event_receipt},  Constant{"EV_DISPATCH", event_dispatch},
                                     Constant{"EV_ERROR", event_error},      Constant{"EV_EOF", event_end_of_file},
                                     Constant{"NOTE_TRIGGER", note_trigger}, Constant{"NOTE_SECONDS", 1},
                                     Constant{"NOTE_USECONDS", 2},           Constant{"NOTE_NSECONDS", 4}};

/// struct kevent.
struct Event {
    std::uint64_t identity;
    std::int16_t filter;
    std::uint16_t flags;
    std::uint32_t filter_flags;
    std::int64_t data;
    Word users_data;
};

class Kqueue {
public:
    explicit Kqueue(int descriptor)
        : descriptor_(descriptor), writers_(Descriptor(epoll_create1(EPOLL_CLOEXEC)).number()) {
        epoll_event nested{EPOLLIN, {.u64 = for_writers}};
        succeeded(epoll_ctl(descriptor_, EPOLL_CTL_ADD, writers_.number(), &nested));
    }

    /// Returns an errno, or 0.
    int change(const Event& wanted) {
        const Key key{wanted.identity, wanted.filter};
        const bool is_new = !watches_.contains(key);
        if (is_new && (wanted.flags & event_add) == 0) {
            return ENOENT;
        }
        if ((wanted.flags & event_delete) != 0) {
            remove(key);
            return 0;
        }
        Watch& watch = watches_.try_emplace(key, Watch{wanted}).first->second;
        watch.event.users_data = wanted.users_data;
        watch.is_enabled = (wanted.flags & event_disable) == 0 &&
                           (watch.is_enabled || (wanted.flags & (event_add | event_enable)) != 0);
        if (wanted.filter == for_user) {
            const std::uint32_t kept = is_new ? 0 : watch.event.filter_flags;
            const std::uint32_t given = wanted.filter_flags & users_bits;
            watch.event.filter_flags =
                std::array{kept, kept & given, kept | given, given}.at(wanted.filter_flags >> 30);
            watch.event.data = wanted.data;
            watch.is_ready |= (wanted.filter_flags & note_trigger) != 0;
        } else if (wanted.filter == for_timer && (wanted.flags & event_add) != 0) {
            watch.period = period_of(wanted);
            watch.expiry = Clock::now() + watch.period;
        }
        const int error = is_for_descriptor(key) ? tell_host(key, watch) : 0;
        if (error != 0) {
            watches_.erase(key);
        } else if (!watch.is_on_host) {
            own_keys_.insert(key);
        }
        return error;
    }

    std::vector<Event> take(std::size_t most) {
        std::vector<Event> events;
        const std::set<Key> own = own_keys_;
        for (const Key& key : own) {
            if (Watch& watch = watches_.at(key); events.size() < most && watch.is_enabled && is_due(watch)) {
                events.push_back(deliver(key, 0));
            }
        }
        take_from_host(descriptor_, for_reading, events, most);
        return events;
    }

    [[nodiscard]] std::optional<Clock::time_point> next_expiry(std::optional<Clock::time_point> latest) const {
        for (const Key& key : own_keys_) {
            if (const Watch& watch = watches_.at(key); key.second == for_timer && watch.is_enabled) {
                latest = std::min(watch.expiry, latest.value_or(watch.expiry));
            }
        }
        return latest;
    }

    void remove(std::pair<std::uint64_t, std::int16_t> key) {
        if (auto watch = watches_.extract(key); watch && watch.mapped().is_on_host) {
            epoll_ctl(epoll_for(key), EPOLL_CTL_DEL, static_cast<int>(key.first), nullptr);
        }
        own_keys_.erase(key);
    }

private:
    using Key = std::pair<std::uint64_t, std::int16_t>;
    static constexpr std::uint64_t for_writers = ~std::uint64_t{0};

    struct Watch {
        Event event;
        bool is_enabled = true;
        bool is_on_host = false;
        bool is_ready = false; ///< Only if it is not on the host.
        std::chrono::nanoseconds period{};
        Clock::time_point expiry;
    };

    static bool is_for_descriptor(Key key) { return key.second == for_reading || key.second == for_writing; }
    [[nodiscard]] int epoll_for(Key key) const { return key.second == for_reading ? descriptor_ : writers_.number(); }

    static std::chrono::nanoseconds period_of(const Event& timer) {
        constexpr std::array<std::int64_t, 5> units{1'000'000, 1'000'000'000, 1000, 1000, 1};
        const std::int64_t unit = units.at(std::min(timer.filter_flags & 7, 4U));
        return std::chrono::nanoseconds(std::clamp<std::int64_t>(timer.data, 1, INT64_MAX / 4 / unit) * unit);
    }

    int tell_host(Key key, Watch& watch) {
        const int descriptor = key.first <= INT_MAX ? static_cast<int>(key.first) : -1;
        if (HiddenDescriptor::all().contains(descriptor)) {
            return EBADF;
        }
        if (std::exchange(watch.is_on_host, false)) {
            epoll_ctl(epoll_for(key), EPOLL_CTL_DEL, descriptor, nullptr);
        }
        epoll_event request{(key.second == for_reading ? EPOLLIN | EPOLLRDHUP : EPOLLOUT) |
                                ((watch.event.flags & event_clear) != 0 ? EPOLLET : 0U),
                            {.u64 = key.first}};
        watch.is_on_host = watch.is_enabled && epoll_ctl(epoll_for(key), EPOLL_CTL_ADD, descriptor, &request) == 0;
        // epoll refuses a plain file, which is always ready.
        watch.is_ready = watch.is_enabled && !watch.is_on_host;
        return watch.is_ready && errno != EPERM ? errno : 0;
    }

    static bool is_due(Watch& watch) {
        if (watch.event.filter != for_timer || Clock::now() < watch.expiry) {
            return watch.is_ready;
        }
        watch.event.data = 1 + (Clock::now() - watch.expiry) / watch.period;
        watch.expiry += watch.event.data * watch.period;
        return true;
    }

    void take_from_host(int epoll, EventFilter filter, std::vector<Event>& events, std::size_t most) {
        std::vector<epoll_event> found(std::min<std::size_t>(most - events.size(), 256));
        found.resize(found.empty() ? 0
                                   : static_cast<std::size_t>(std::max(
                                         epoll_wait(epoll, found.data(), static_cast<int>(found.size()), 0), 0)));
        bool has_writers = false;
        for (const epoll_event each : found) {
            const Key key{std::uint64_t{each.data.u64}, filter};
            has_writers |= key.first == for_writers;
            if (watches_.contains(key)) {
                events.push_back(deliver(key, each.events));
            }
        }
        if (has_writers) {
            take_from_host(writers_.number(), for_writing, events, most);
        }
    }

    Event deliver(Key key, std::uint32_t host_events) {
        Watch& watch = watches_.at(key);
        Event event = watch.event;
        if (is_for_descriptor(key)) {
            int bytes = PIPE_BUF;
            event.data =
                key.second == for_writing || ioctl(static_cast<int>(key.first), FIONREAD, &bytes) == 0 ? bytes : 1;
            event.flags |= (host_events & (EPOLLHUP | EPOLLRDHUP | EPOLLERR)) != 0 ? event_end_of_file : 0;
        }
        watch.is_ready &= (event.flags & event_clear) == 0;
        if ((event.flags & event_one_shot) != 0) {
            remove(key);
        } else if ((event.flags & event_dispatch) != 0) {
            change({key.first, key.second, event_disable, 0, event.data, event.users_data});
        }
        return event;
    }

    int descriptor_;
    HiddenDescriptor writers_;
    std::map<Key, Watch> watches_;
    std::set<Key> own_keys_; ///< Among them are all those that the host does not watch.
};

struct Kqueues {
    explicit Kqueues(Process&) {}
    std::map<int, Kqueue> by_descriptor;
};

int make_kqueue(Kqueues& kqueues) {
    Descriptor made(succeeded(epoll_create1(EPOLL_CLOEXEC)));
    kqueues.by_descriptor.erase(made.number());
    kqueues.by_descriptor.try_emplace(made.number(), made.number());
    return made.release();
}

/// Returns the changes that have failed or that want a receipt.
std::vector<Event> apply_changes(Process& process, Kqueue& kqueue, Address changes, int count, std::size_t room) {
    std::vector<Event> answers;
    for (; count > 0; --count, changes = changes + sizeof(Event)) {
        auto change = process.memory().read<Event>(changes);
        const bool is_known = change.filter == for_reading || change.filter == for_writing ||
                              change.filter == for_timer || change.filter == for_user;
        if (!is_known) {
            process.note_unsupported(text("kqueue filter {}", change.filter));
        }
        const int error = is_known ? kqueue.change(change) : EINVAL;
        if ((error != 0 || (change.flags & event_receipt) != 0) && answers.size() < room) {
            change.flags |= event_error;
            change.data = darwin_errno(error);
            answers.push_back(change);
        } else if (error != 0) {
            fail_with(error);
        }
    }
    return answers;
}

KernelResult exchange_events(Process& process, Kqueues& kqueues, Fd descriptor, Address changes, int change_count,
                             Address list, int room, Address time) {
    const auto found = kqueues.by_descriptor.find(descriptor);
    if (found == kqueues.by_descriptor.end() || change_count < 0 || room < 0) {
        return found == kqueues.by_descriptor.end() ? -EBADF : -EINVAL;
    }
    Kqueue& kqueue = found->second;
    const Address futex{1 + static_cast<std::uint64_t>(descriptor.number)};
    std::vector<Event> events;
    if (!process.thread().progress.is_resumed) {
        if (time) {
            process.limit_wait(process.memory().read<timespec>(time));
        }
        process.scheduler.wake_futex(futex, change_count != 0 ? INT_MAX : 0);
        events = apply_changes(process, kqueue, changes, change_count, static_cast<std::size_t>(room));
    }
    if (events.empty()) {
        events = kqueue.take(static_cast<std::size_t>(room));
    }
    process.memory().write_bytes(list, std::as_bytes(std::span(events)));
    const auto deadline = process.thread().progress.deadline;
    if (!events.empty() || room == 0 || has_passed(deadline)) {
        return std::ssize(events);
    }
    return process.wait({.descriptors = {{descriptor, POLLIN}},
                         .until = kqueue.next_expiry(deadline),
                         .futex = futex,
                         .restarts = false});
}

} // namespace

void remove_from_kqueues(Process& process, int descriptor) {
    auto& kqueues = process.state<Kqueues>().by_descriptor;
    kqueues.erase(descriptor);
    for (auto& [number, kqueue] : kqueues) {
        kqueue.remove({descriptor, for_reading});
        kqueue.remove({descriptor, for_writing});
    }
}

void close_all_kqueues(Process& process) {
    for (const auto& [number, kqueue] : std::exchange(process.state<Kqueues>().by_descriptor, {})) {
        close(number);
    }
}

Parts kqueue_parts() {
    return unconfined(
        {{"sys/event.h",
          R"(struct kevent { uintptr_t ident; int16_t filter; uint16_t flags; uint32_t fflags; intptr_t data; void *udata; };
#define EV_SET(event, a, b, c, d, e, f) do { \
    struct kevent *__event = (event); \
    __event->ident = (a), __event->filter = (b), __event->flags = (c); \
    __event->fflags = (d), __event->data = (e), __event->udata = (f); \
} while (0)
)",
          {event_constants},
          {
              function("int kqueue(void)", make_kqueue),
              function("int kevent(int, const struct kevent *, int, struct kevent *, int, const struct timespec *)",
                       exchange_events),
          }}});
}

} // namespace abide::darwin
