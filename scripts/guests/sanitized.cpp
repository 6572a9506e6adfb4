// A correct program that goes through the sanitizers' interceptors: the heap, threads, longjmp and exceptions.
#include <csetjmp>
#include <cstdio>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace {

std::jmp_buf back;

[[gnu::noinline]] void refuse(const std::string& text) {
    throw std::runtime_error(text);
}

} // namespace

int main() {
    std::mutex lock;
    std::string text;
    std::vector<std::thread> threads(3);
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            const std::lock_guard held(lock);
            text += std::string(20, 'x');
        });
    }
    for (std::thread& thread : threads) {
        thread.join();
    }
    if (setjmp(back) == 0) {
        std::longjmp(back, 1);
    }
    try {
        refuse(text);
    } catch (const std::exception& error) {
        std::puts(error.what());
    }
}
