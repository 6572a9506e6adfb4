// Streams, apart from formatted input and output.

#include "emulator/darwin/arguments.hpp"
#include "emulator/darwin/libsystem/files.hpp"
#include "emulator/darwin/libsystem/parts.hpp"
#include "emulator/darwin/streams.hpp"
#include "emulator/os/files.hpp"
#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <unistd.h>

namespace abide::darwin {
namespace {

int open_for_stream(const char* name, std::string_view mode) {
    const auto has = [&](char letter) { return mode.find(letter) != std::string_view::npos; };
    if (mode.find_first_of("rwa") != 0) {
        fail_with(EINVAL);
    }
    int flags = mode.starts_with('r') ? O_RDONLY : O_WRONLY | O_CREAT | (mode.starts_with('a') ? O_APPEND : O_TRUNC);
    flags = (has('+') ? (flags & ~O_ACCMODE) | O_RDWR : flags) | (has('x') ? O_EXCL : 0) | (has('e') ? O_CLOEXEC : 0);
    const int descriptor = open_on_host(AT_FDCWD, name, flags, 0666);
    if (mode.starts_with('a')) {
        lseek(descriptor, 0, SEEK_END);
    }
    return descriptor;
}

Address open_stream(Streams& streams, FileName name, const char* mode) {
    return streams.open(open_for_stream(name, mode), mode);
}

/// Without a name it only changes the mode, and text and binary are the same.
Address reopen_stream(Process& process, Streams& streams, Address name, const char* mode, Address handle) {
    std::fflush(streams.at(handle));
    if (!name) {
        return handle;
    }
    const int own = streams.at(handle).descriptor();
    if (const int opened = open_for_stream(Arguments(process).take<FileName>(), mode); opened != own) {
        succeeded(dup2(Descriptor(opened).number(), own));
    }
    return streams.open(own, mode, handle);
}

Address adopt_descriptor(Streams& streams, Fd descriptor, const char* mode) {
    succeeded(fcntl(descriptor, F_GETFL));
    return streams.open(descriptor, mode);
}

Address open_temporary(Process& process, Streams& streams) {
    if (process.options.confined) {
        fail_with(EACCES);
    }
    return streams.open(succeeded(memfd_create("tmpfile", 0)), "w+");
}

std::uint64_t total_size(std::uint64_t size, std::uint64_t count) {
    std::uint64_t total = 0;
    if (__builtin_mul_overflow(size, count, &total)) {
        fail_with(EOVERFLOW);
    }
    return total;
}

/// The buffer has to hold only what there is to read.
std::size_t read_items(AddressSpace& memory, Address buffer, std::size_t size, std::size_t count, Stream& stream) {
    const std::uint64_t wanted = total_size(size, count);
    const std::uint64_t room = memory.accessible(buffer, wanted, Access::write);
    const std::size_t done = std::fread(output(memory, buffer, room), 1, room, stream);
    if (stream.is_interrupted_after({input(memory, buffer, done), done})) {
        return 0;
    }
    if (done == room && room < wanted && std::fgetc(stream) != EOF) {
        throw BadPointer(buffer + room, Access::write);
    }
    return size != 0 ? done / size : 0;
}

/// With its delimiter. Empty at the end of the file.
std::string next_line(Stream& stream, std::size_t most, int delimiter) {
    std::string line;
    for (int byte = 0; line.size() < most && (byte = std::fgetc(stream)) != EOF;) {
        line += static_cast<char>(byte);
        if (byte == delimiter) {
            break;
        }
    }
    return stream.is_interrupted_after(line) ? "" : line;
}

Address read_line(AddressSpace& memory, Address buffer, int size, Stream& stream) {
    const std::string line = next_line(stream, static_cast<std::size_t>(std::max(size, 1) - 1), '\n');
    if (line.empty() && size != 1) {
        return {};
    }
    put_string(memory, buffer, line);
    return buffer;
}

Address read_unbounded_line(AddressSpace& memory, Streams& streams, Address buffer) {
    const std::string line = next_line(streams.standard(STDIN_FILENO), std::string::npos, '\n');
    if (line.empty()) {
        return {};
    }
    put_string(memory, buffer, std::string_view(line).substr(0, line.find('\n')));
    return buffer;
}

ssize_t read_delimited(Process& process, Address buffer_place, Address size_place, int delimiter, Stream& stream) {
    AddressSpace& memory = process.memory();
    const std::string line = next_line(stream, std::string::npos, static_cast<unsigned char>(delimiter));
    auto buffer = memory.read<Address>(buffer_place);
    if (!buffer || memory.read<std::size_t>(size_place) <= line.size()) {
        process.heap.release(buffer);
        buffer = process.heap.allocate(line.size() + 1);
        memory.write(buffer_place, buffer);
        memory.write(size_place, process.heap.size_of(buffer));
    }
    put_string(memory, buffer, line);
    return line.empty() ? -1 : std::ssize(line);
}

int put_line(Streams& streams, AddressSpace& memory, Address string) {
    Stream& stream = streams.standard(STDOUT_FILENO);
    return std::fputs(string ? memory.c_string(string) : "(null)", stream) == EOF ? EOF : std::fputc('\n', stream);
}

int put_text(const char* string, Stream& stream) {
    return std::fputs(string, stream) == EOF ? EOF : static_cast<int>(std::strlen(string));
}

void put_error(Process& process, Streams& streams, Address prefix) {
    const std::string_view start = prefix ? process.memory().c_string(prefix) : "";
    const std::string cause = describe_error(process.memory().read<int>(process.pthread().errno_place()));
    std::fputs(text("{}{}{}\n", start, start.empty() ? "" : ": ", cause).c_str(), streams.standard(STDERR_FILENO));
}

/// The guest's buffer is not used: the host must not keep a pointer to memory that may go away.
int set_buffering(Stream& stream, Address /*buffer*/, int mode) {
    return setvbuf(stream, nullptr, mode, 0);
}

int get_byte(Stream& stream) {
    return std::fgetc(stream);
}

int put_byte(int byte, Stream& stream) {
    return std::fputc(byte, stream);
}

int seek_stream(Stream& stream, long offset, int whence) {
    return std::fseek(stream, offset, whence);
}

long tell_stream(Stream& stream) {
    return std::ftell(stream);
}

constexpr std::array stream_constants{ABIDE_CONSTANT(_IOFBF, 0), ABIDE_CONSTANT(_IOLBF, 1), ABIDE_CONSTANT(_IONBF, 2)};

} // namespace

Parts stdio_parts() {
    return {
        {"stdio.h",
         R"(#include <stdarg.h>
typedef struct __sFILE FILE;
typedef off_t fpos_t;
#define stdin __stdinp
#define stdout __stdoutp
#define stderr __stderrp
#define EOF (-1)
#define BUFSIZ 1024
#define FILENAME_MAX 1024
#define FOPEN_MAX 20
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
)",
         {stream_constants},
         {
             variable("FILE *__stdinp"),
             variable("FILE *__stdoutp"),
             variable("FILE *__stderrp"),
             function("FILE *fopen(const char *, const char *)", open_stream),
             function("FILE *freopen(const char *, const char *, FILE *)", reopen_stream),
             function("FILE *fdopen(int, const char *)", adopt_descriptor),
             function("FILE *tmpfile(void)", open_temporary),
             function("int fclose(FILE *)", [](Streams& streams, Address handle) { return streams.close(handle); }),
             function("int fflush(FILE *)",
                      [](Streams& streams, Address handle) {
                          return handle ? std::fflush(streams.at(handle)) : streams.flush_all();
                      }),
             function("int fpurge(FILE *)",
                      [](Stream& stream) {
                          __fpurge(stream);
                          return 0;
                      }),
             function("int fileno(FILE *)", [](Stream& stream) { return stream.descriptor(); }),
             function("int feof(FILE *)", [](Stream& stream) { return std::feof(stream); }),
             function("int ferror(FILE *)", [](Stream& stream) { return std::ferror(stream); }),
             function("void clearerr(FILE *)", [](Stream& stream) { std::clearerr(stream); }),
             function("int setvbuf(FILE *, char *, int, size_t)", set_buffering),
             function("void setbuf(FILE *, char *)",
                      [](Stream& stream, Address buffer) { set_buffering(stream, buffer, buffer ? _IOFBF : _IONBF); }),
             function("int setlinebuf(FILE *)", [](Stream& stream) { return set_buffering(stream, {}, _IOLBF); }),
             // No other thread runs during a call.
             function("void flockfile(FILE *)", [](Stream&) {}),
             function("void funlockfile(FILE *)", [](Stream&) {}),
             function("int fgetc(FILE *)", get_byte),
             function("int getc(FILE *)", get_byte),
             function("int getc_unlocked(FILE *)", get_byte),
             function("int __srget(FILE *)", get_byte),
             function("int getchar(void)", [](Streams& streams) { return get_byte(streams.standard(STDIN_FILENO)); }),
             function("int getchar_unlocked(void)",
                      [](Streams& streams) { return get_byte(streams.standard(STDIN_FILENO)); }),
             function("int putchar_unlocked(int)",
                      [](Streams& streams, int byte) { return put_byte(byte, streams.standard(STDOUT_FILENO)); }),
             function("int ungetc(int, FILE *)", [](int byte, Stream& stream) { return std::ungetc(byte, stream); }),
             function("char *fgets(char *, int, FILE *)", read_line),
             function("char *gets(char *)", read_unbounded_line),
             function("ssize_t getdelim(char **, size_t *, int, FILE *)", read_delimited),
             function("ssize_t getline(char **, size_t *, FILE *)",
                      [](Process& process, Address buffer, Address size, Stream& stream) {
                          return read_delimited(process, buffer, size, '\n', stream);
                      }),
             function("size_t fread(void *, size_t, size_t, FILE *)", read_items).failing_with(0),
             function("int fputc(int, FILE *)", put_byte),
             function("int putc(int, FILE *)", put_byte),
             function("int putc_unlocked(int, FILE *)", put_byte),
             function("int __swbuf(int, FILE *)", put_byte),
             function("int putchar(int)",
                      [](Streams& streams, int byte) { return put_byte(byte, streams.standard(STDOUT_FILENO)); }),
             function("int puts(const char *)", put_line),
             function("int fputs(const char *, FILE *)", put_text),
             function("size_t fwrite(const void *, size_t, size_t, FILE *)",
                      [](AddressSpace& memory, Address buffer, std::size_t size, std::size_t count, Stream& stream) {
                          return std::fwrite(input(memory, buffer, total_size(size, count)), size, count, stream);
                      })
                 .failing_with(0),
             function("void perror(const char *)", put_error),
             function("int fseek(FILE *, long, int)", seek_stream),
             function("int fseeko(FILE *, off_t, int)", seek_stream),
             function("long ftell(FILE *)", tell_stream),
             function("off_t ftello(FILE *)", tell_stream),
             function("void rewind(FILE *)",
                      [](Stream& stream) {
                          std::fseek(stream, 0, SEEK_SET);
                          std::clearerr(stream);
                      }),
             function("int fgetpos(FILE *, fpos_t *)",
                      [](Stream& stream, long* place) { return (*place = tell_stream(stream)) < 0 ? -1 : 0; }),
             function("int fsetpos(FILE *, const fpos_t *)",
                      [](AddressSpace& memory, Stream& stream, Address place) {
                          return seek_stream(stream, memory.read<long>(place), SEEK_SET);
                      }),
         }}};
}

} // namespace abide::darwin
