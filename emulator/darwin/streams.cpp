#include "emulator/darwin/streams.hpp"

#include "emulator/os/transfer.hpp"

#include <stdio_ext.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

/// Apple's getc_unlocked and putc_unlocked are macros that call libSystem once these counts are not positive.
struct GuestFile {
    Address next;
    std::int32_t readable = 0;
    std::int32_t writable = 0;
    std::int16_t flags = 0;
    std::int16_t descriptor = 0;
    std::array<std::byte, 132> rest{};
};

} // namespace

Stream::Stream(Process& process, int descriptor, const char* mode) : process_(&process), descriptor_(descriptor) {
    const cookie_io_functions_t functions{
        .read = [](void* self, char* buffer,
                   std::size_t size) { return static_cast<Stream*>(self)->read(buffer, size); },
        .write = [](void* self, const char* buffer,
                    std::size_t size) { return static_cast<Stream*>(self)->write(buffer, size); },
        .seek =
            [](void* self, off64_t* offset, int whence) {
                return (*offset = lseek(static_cast<Stream*>(self)->descriptor_, *offset, whence)) < 0 ? -1 : 0;
            }};
    const std::string_view letters = mode;
    file_ = fopencookie(
        this, text("{}{}", letters.substr(0, 1), letters.find('+') != std::string_view::npos ? "+" : "").c_str(),
        functions);
    if (file_ == nullptr) {
        fail_with(EINVAL);
    }
    const int saved_errno = errno;
    if (isatty(descriptor) != 0) {
        setvbuf(file_, nullptr, _IOLBF, 0);
    }
    errno = saved_errno;
}

Stream::~Stream() {
    if (file_ != nullptr) {
        __fpurge(file_);
        std::fclose(file_);
    }
}

Stream& Stream::taken_from(Process& process, Address handle) {
    return process.state<Streams>().at(handle);
}

int Stream::close() {
    const int flushed = std::fclose(std::exchange(file_, nullptr));
    return ::close(descriptor_) != 0 ? EOF : flushed;
}

ssize_t Stream::read(char* buffer, std::size_t size) {
    process_->state<Streams>().flush_terminals();
    const std::int64_t result = may_wait ? read_or_write(*process_, descriptor_, {{buffer, size}}, Access::write)
                                         : result_of(::read(descriptor_, buffer, size));
    process_->thread().progress.done = 0;
    if (result == still_waiting || result == interrupted_for_good || result == -EINTR) {
        process_->note_kernel_result(result, [this] { std::clearerr(file_); });
    }
    if (result < 0) {
        errno = static_cast<int>(result < -EHWPOISON ? EINTR : -result);
    }
    return std::max<std::int64_t>(result, -1);
}

bool Stream::is_interrupted_after(std::string_view taken) {
    for (auto byte = taken.rbegin(); process_->is_interrupted() && byte != taken.rend(); ++byte) {
        std::ungetc(static_cast<unsigned char>(*byte), file_);
    }
    return process_->is_interrupted();
}

/// The host's library would drop its buffer after an interrupted write, so a handler waits for the end of this.
ssize_t Stream::write(const char* buffer, std::size_t size) {
    const int saved_errno = errno;
    std::size_t done = 0;
    while (done < size && !process_->cpu().is_halted()) {
        errno = saved_errno;
        if (const ssize_t count = ::write(descriptor_, buffer + done, size - done); count >= 0) {
            done += static_cast<std::size_t>(count);
        } else if (errno != EINTR) {
            break;
        }
    }
    process_->note_output(descriptor_, {buffer, done});
    return static_cast<ssize_t>(done);
}

void Streams::open_standard() {
    constexpr std::array names{"__stdinp", "__stdoutp", "__stderrp"};
    for (std::size_t number = 0; number < names.size(); ++number) {
        variables_.at(number) = process_->stubs.address_of(names.at(number));
        process_->memory().write(variables_.at(number),
                                 open(static_cast<int>(number), number == STDIN_FILENO ? "r" : "w"));
    }
    setvbuf(standard(STDERR_FILENO), nullptr, _IONBF, 0);
}

Address Streams::open(int descriptor, const char* mode, Address handle) {
    handle = handle ? handle : process_->heap.allocate(sizeof(GuestFile));
    process_->memory().write(handle, GuestFile{.descriptor = static_cast<std::int16_t>(descriptor)});
    streams_.erase(handle);
    streams_.try_emplace(handle, *process_, descriptor, mode);
    return handle;
}

/// The handle is not used again, so that a second fclose or a late write is caught.
int Streams::close(Address handle) {
    const int result = at(handle).close();
    streams_.erase(handle);
    return result;
}

int Streams::flush_all() {
    int result = 0;
    for (const auto& [handle, stream] : streams_) {
        result = __fpending(stream) != 0 && std::fflush(stream) != 0 ? EOF : result;
    }
    return result;
}

void Streams::flush_terminals() {
    for (const auto& [handle, stream] : streams_) {
        if (__flbf(stream) != 0 && __fpending(stream) != 0) {
            std::fflush(stream);
        }
    }
}

Stream& Streams::at(Address handle) {
    const auto found = streams_.find(handle);
    if (found != streams_.end()) {
        return found->second;
    }
    static_cast<void>(process_->memory().read<GuestFile>(handle));
    if (process_->heap.size_of(handle) < sizeof(GuestFile)) {
        throw Abort{text("{} is not a FILE that fopen returned; stdout is the pointer stored at ___stdoutp", handle)};
    }
    fail_with(EBADF);
}

Stream& Streams::standard(int descriptor) {
    return at(process_->memory().read<Address>(variables_.at(static_cast<std::size_t>(descriptor))));
}

} // namespace abide::darwin
