// The translator turns the guest's code into x86-64, a block at a time and just before the block first runs. It has no
// intermediate form and no register allocator, so a translation costs little even for code that runs only once.
//
// | File                    | Its job                                                                    |
// |-------------------------|----------------------------------------------------------------------------|
// | translator.cpp          | The loop that enters generated code, and does whatever that leaves for     |
// | code_cache.hpp          | Finds translations, and links them                                         |
// | block_writer.hpp        | Writes a block                                                             |
// | instruction_writer.hpp  | Writes an instruction, with a file for each group of opcodes               |
// | inline_checks.hpp       | What the observer adds to the code                                         |
// | runtime.hpp             | The way in and out                                                         |
// | assembler.hpp           | The code buffer, and where the guest's registers are                       |
#pragma once

#include "emulator/engine/engine.hpp"

#include <memory>

namespace abide {

class UnicornEngine;

class Translator : public Engine {
public:
    /// It needs AVX2, and the extensions that every processor with AVX2 has.
    static bool runs_on_host();
    /// `checks` may be null. When the code fills `capacity` bytes, all of it is dropped.
    static std::unique_ptr<Translator> make(Core& core, UnicornEngine& unicorn, InlineChecks* checks,
                                            std::size_t capacity);

    /// Takes effect before the next block that is not reached by a link.
    virtual void forget_all_code() = 0;
    [[nodiscard]] virtual std::uint64_t translated_blocks() const = 0;
};

} // namespace abide
