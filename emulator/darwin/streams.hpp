#pragma once

// A guest's FILE is only a handle, for a stream of the host's C library that does the buffering.

#include "emulator/darwin/process.hpp"

#include <cstdio>

namespace abide::darwin {

class Stream {
public:
    /// `mode` is fopen's. The stream owns the descriptor.
    Stream(Process& process, int descriptor, const char* mode);
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    /// Writes nothing and closes nothing, as when a program dies or makes the exit system call.
    ~Stream();

    /// The stream that a FILE pointer argument stands for. Throws if there is none.
    static Stream& taken_from(Process& process, Address handle);

    operator FILE*() const { return file_; } // NOLINT(google-explicit-constructor)
    [[nodiscard]] int descriptor() const { return descriptor_; }
    /// Returns what fclose does.
    int close();
    /// Whether a read has had to wait for other threads, or a signal has come. The call is then made again from its
    /// start, so this puts back what it has taken.
    bool is_interrupted_after(std::string_view taken);

    bool may_wait = true; ///< If not, a read blocks on the host.

private:
    ssize_t read(char* buffer, std::size_t size);
    ssize_t write(const char* buffer, std::size_t size);

    Process* process_;
    int descriptor_;
    FILE* file_ = nullptr;
};

class Streams {
public:
    explicit Streams(Process& process) : process_(&process) {}

    /// Sets stdin, stdout and stderr.
    void open_standard();
    /// Takes over the descriptor. A handle that is given gets the new stream, as for freopen.
    Address open(int descriptor, const char* mode, Address handle = {});
    int close(Address handle);
    int flush_all();
    /// Shows a prompt before the program waits for its answer.
    void flush_terminals();

    Stream& at(Address handle);
    /// What the variable stdin, stdout or stderr holds now.
    Stream& standard(int descriptor);

private:
    Process* process_;
    std::map<Address, Stream> streams_;
    std::array<Address, 3> variables_;
};

} // namespace abide::darwin
