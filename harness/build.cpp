#include "harness/build.hpp"

#include "harness/assembly_source.hpp"
#include "harness/build_advice.hpp"
#include "harness/choose_target.hpp"
#include "harness/input_kind.hpp"
#include "loader/identify.hpp"
#include "loader/image.hpp"
#include "support/error.hpp"
#include "support/subprocess.hpp"
#include <algorithm>

namespace abide {
namespace {

/// A compiler would take a name that begins with - or @ for an option.
std::string as_operand(const Path& path) {
    return path.native().starts_with('-') || path.native().starts_with('@') ? "./" + path.native() : path.native();
}

/// A linker script may have a library's name, and says nothing here.
ObjectSummary summarize_library(const Path& path, Target target) {
    ObjectSummary summary{.target = target};
    const auto image = is_linked_image(path) ? load_image(path) : nullptr;
    for (const Symbol& symbol : image ? image->symbols().all() : std::span<const Symbol>{}) {
        if (symbol.visibility == Visibility::global && symbol.name != "_start") {
            summary.global_symbols.push_back(
                text("{}{}", target == Target::macos && !symbol.is_bare ? "_" : "", symbol.name));
        }
    }
    return summary;
}

class Builder {
public:
    Builder(const BuildOptions& options, Path folder) : options_(&options), folder_(std::move(folder)) {
        for (const Path& input : options.inputs) {
            if (kind_of(input) == InputKind::unknown) {
                throw Error(input, "not a source, an object or a library",
                            "leave headers out, and put the program's own arguments after --");
            }
            if (MappedFile(input).bytes().empty()) {
                throw Error(input, "the file is empty", "save it again");
            }
        }
        built_.target = choose_target(options.inputs, options.target);
        toolchain_ = find_toolchain(built_.target, options.compiler, folder_);
    }

    BuiltProgram build(const DriverMaker& make_driver) {
        for (const Path& input : options_->inputs) {
            add(input);
        }
        if (make_driver) {
            add_driver(make_driver(objects_, built_.target));
        }
        // In a folder of its own, so that its name can be anything.
        std::filesystem::create_directory(folder_ / "bin");
        built_.executable = folder_ / "bin" / options_->inputs.front().stem();
        link();
        if (built_.target == Target::macos) {
            require_fit_for_macos(objects_, built_.executable, subject());
        }
        return built_;
    }

private:
    void add(const Path& input) {
        const InputKind kind = kind_of(input);
        if (kind == InputKind::shared_library) {
            const Path library = std::filesystem::absolute(input);
            operands_ = operands_ + Words{library, "-Xlinker", "-rpath", "-Xlinker", library.parent_path()};
            built_.libraries.push_back(library);
            objects_.push_back(summarize_library(library, built_.target));
            return;
        }
        const Path object = kind == InputKind::object ? input : compile(input, kind);
        operands_.push_back(as_operand(object));
        if (kind != InputKind::object && !target_of({MappedFile(object).bytes(), object})) {
            objects_.push_back(
                {.undefined_symbols = {"__gxx_personality_v0"}}); // Bitcode from -flto says nothing to us.
            return;
        }
        for (ObjectSummary& summary : summarize_objects(object)) {
            if (!is_compiled(kind) && !(kind == InputKind::object && summary.names_its_compiler)) {
                built_.assembled_code.insert(built_.assembled_code.end(), summary.code.begin(), summary.code.end());
            }
            objects_.push_back(std::move(summary));
        }
    }

    /// Without debug information, so that it does not count as the user's code.
    void add_driver(const Driver& driver) {
        for (const std::string& symbol : driver.imports) {
            operands_ = Words{"-Wl,-u," + symbol} + operands_;
        }
        const Path path = folder_ / "driver.s";
        OutputFile(path).write(driver.source);
        operands_.push_back(folder_ / "driver.o");
        if (const CommandResult result = run_command(toolchain_.driver + Words{"-c", "-o", operands_.back(), path});
            result.status != 0) {
            throw Error(toolchain_.driver.front(), "cannot assemble abide's driver", "check the routine's name",
                        result.errors);
        }
        objects_.push_back({.global_symbols = {built_.target == Target::macos ? "_main" : "main"}});
        has_driver_ = true;
    }

    Path compile(const Path& source, InputKind kind) {
        const std::string stem = folder_ / std::to_string(names_.size());
        Path object = stem + ".o";
        names_.emplace_back(object, source);

        std::optional<std::string> replacement;
        // For macOS Clang preprocesses even a .s file, which cleans it too.
        if (kind == InputKind::assembly && built_.target == Target::linux_os) {
            replacement = cleaned_assembly(source);
        } else if (kind == InputKind::m4_assembly) {
            replacement = expanded_assembly(source, stem + ".m4");
        } else {
            static_cast<void>(
                read_text(source)); // Refuses UTF-16 by name; a compiler would complain of every character.
        }
        Words command = toolchain_.driver + Words{"-g"} + options_->compile_flags;
        if (is_assembly(kind) && source.has_parent_path()) {
            command =
                command + Words{"-I", source.parent_path()}; // `.include` does not look beside the file by itself.
        }
        const std::string operand = replacement ? stem + ".s" : as_operand(source);
        if (replacement) {
            OutputFile(operand).write(*replacement);
            names_.emplace_back(operand, source);
        }
        CommandResult result = run_command(command + Words{"-c", "-o", object} +
                                           (replacement ? Words{"-x", "assembler", operand} : Words{operand}));
        if (result.status != 0) {
            if (built_.target == Target::macos && is_assembly(kind) && !replacement) {
                result.errors = errors_by_source_line(command, operand, stem).value_or(result.errors);
            }
            throw Error(source, is_compiled(kind) ? "the compiler refused it" : "the assembler refused it",
                        compile_advice(source, built_.target, result.errors), in_users_names(result.errors));
        }
        built_.warnings += in_users_names(result.errors);
        return object;
    }

    /// The errors that Clang finds late name the lines of its preprocessor's output.
    static std::optional<std::string> errors_by_source_line(const Words& command, const std::string& operand,
                                                            const std::string& stem) {
        const std::string expanded = stem + "-expanded.s";
        if (run_command(command + Words{"-E", "-o", expanded, operand}).status != 0) {
            return std::nullopt;
        }
        return with_source_lines(
            run_command(command + Words{"-c", "-o", stem + ".o", "-x", "assembler", expanded}).errors, expanded);
    }

    [[nodiscard]] std::string subject() const {
        return join(Words(options_->inputs.begin(), options_->inputs.end()), ", ");
    }

    [[nodiscard]] bool defines(std::string_view name) const {
        return any_object_has(objects_, &ObjectSummary::global_symbols, name);
    }

    /// The flags for each way to link, best first.
    [[nodiscard]] std::vector<Words> link_modes() const {
        if (built_.target == Target::macos) {
            const std::array entries{"_main", "_start", "start"};
            const auto* entry = std::ranges::find_if(entries, [&](const char* name) { return defines(name); });
            return {entry != entries.end() ? Words{"-Wl,-e", text("-Wl,{}", *entry)} : Words{}};
        }
        // `ldr x0, =label` puts an address in the code, for the dynamic linker to slide.
        Words relocates_code{"-Wl,-z,notext"};
        if (has_driver_) {
            // The C library's _start comes first, and wins. A library's own needs are for the dynamic linker to meet.
            relocates_code.emplace_back("-Wl,--no-as-needed");
            relocates_code.emplace_back(defines("_start") ? "-Wl,--allow-multiple-definition"
                                                          : "-Wl,--allow-shlib-undefined");
        } else if (defines("_start")) {
            // As `ld` and `ld -lc` would: with no library if none is needed, and otherwise with its dynamic linker to
            // set it up.
            return {{"-nostdlib", "-static", "-no-pie"}, relocates_code + Words{"-nostartfiles", "-no-pie"}};
        }
        const Words fixed = relocates_code + Words{"-no-pie"};
        return std::ranges::any_of(objects_, &ObjectSummary::has_short_addresses) ? std::vector<Words>{fixed}
                                                                                  : std::vector{relocates_code, fixed};
    }

    [[nodiscard]] Words libraries(const Words& mode) const {
        if (built_.target == Target::macos || std::ranges::find(mode, "-nostdlib") != mode.end()) {
            return {};
        }
        const bool uses_cxx = std::ranges::any_of(objects_, [](const ObjectSummary& object) {
            return std::ranges::any_of(object.undefined_symbols, [](const std::string& name) {
                return name.starts_with("_Z") || name.starts_with("__cxa_") || name.starts_with("__gxx_");
            });
        });
        return uses_cxx ? Words{"-Wl,--as-needed", "-lstdc++", "-lm"} : Words{"-Wl,--as-needed", "-lm"};
    }

    void link() {
        CommandResult result;
        for (const Words& mode : link_modes()) {
            result = run_command(toolchain_.driver + toolchain_.link_flags + options_->compile_flags + mode +
                                 Words{"-o", built_.executable} + operands_ + options_->link_flags + libraries(mode));
            if (result.status == 0 && !std::filesystem::exists(built_.executable)) {
                throw Error(toolchain_.driver.front(), "made no program",
                            "take -c, -S and -o out of --cflags and --ldflags");
            }
            if (result.status == 0) {
                return;
            }
        }
        if (result.errors.find("invalid linker name") != std::string::npos) {
            throw Error("lld", "not found, and Clang needs it to link", "install it (Debian: lld-19)", result.errors);
        }
        throw Error(subject(), text("the linker refused to make a {} program", name_of(built_.target)),
                    link_advice(objects_, built_.target, result.errors), in_users_names(result.errors));
    }

    [[nodiscard]] std::string in_users_names(std::string messages) const {
        for (const auto& [temporary, source] : names_) {
            messages = replaced(std::move(messages), temporary.native(), source.native());
        }
        return messages;
    }

    const BuildOptions* options_;
    Path folder_;
    Toolchain toolchain_;
    Words operands_;
    std::vector<ObjectSummary> objects_;
    std::vector<std::pair<Path, Path>> names_;
    BuiltProgram built_;
    bool has_driver_ = false;
};

} // namespace

BuiltProgram build_program(const BuildOptions& options, const Path& folder, const DriverMaker& make_driver) {
    return Builder(options, folder).build(make_driver);
}

} // namespace abide
