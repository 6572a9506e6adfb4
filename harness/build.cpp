#include "harness/build.hpp"

#include "harness/assembly_source.hpp"
#include "support/error.hpp"
#include "support/subprocess.hpp"

#include <algorithm>
#include <array>

namespace abide {
namespace {

enum class InputKind : std::uint8_t {
    assembly,
    preprocessed_assembly,
    m4_assembly,
    c,
    cxx,
    object,
    shared_library,
    unknown
};

InputKind kind_of(const Path& path) {
    using enum InputKind;
    constexpr auto kinds = std::to_array<std::pair<std::string_view, InputKind>>({{".s", assembly},
                                                                                  {".S", preprocessed_assembly},
                                                                                  {".sx", preprocessed_assembly},
                                                                                  {".asm", m4_assembly},
                                                                                  {".ASM", m4_assembly},
                                                                                  {".c", c},
                                                                                  {".cpp", cxx},
                                                                                  {".cc", cxx},
                                                                                  {".cxx", cxx},
                                                                                  {".C", cxx},
                                                                                  {".o", object},
                                                                                  {".obj", object},
                                                                                  {".a", object},
                                                                                  {".so", shared_library}});
    const auto* found =
        std::ranges::find(kinds, path.extension().native(), [](const auto& kind) { return kind.first; });
    if (found != kinds.end()) {
        return found->second;
    }
    return path.filename().native().find(".so.") != std::string::npos ? shared_library : unknown;
}

void append(Words& words, const Words& more) {
    words.insert(words.end(), more.begin(), more.end());
}

/// A compiler would take a name that begins with - or @ for an option.
std::string as_operand(const Path& path) {
    return path.native().starts_with('-') || path.native().starts_with('@') ? "./" + path.native() : path.native();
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
        toolchain_ = find_toolchain(options.compiler);
    }

    BuiltProgram build() {
        for (const Path& input : options_->inputs) {
            add(input);
        }
        // In a folder of its own, so that its name can be anything.
        std::filesystem::create_directory(folder_ / "bin");
        built_.executable = folder_ / "bin" / options_->inputs.front().stem();
        link();
        return built_;
    }

private:
    void add(const Path& input) {
        const InputKind kind = kind_of(input);
        if (kind == InputKind::shared_library) {
            const Path library = std::filesystem::absolute(input);
            append(operands_, {library, "-Xlinker", "-rpath", "-Xlinker", library.parent_path()});
            return;
        }
        const Path object = kind == InputKind::object ? input : compile(input, kind);
        operands_.push_back(as_operand(object));
        if (kind != InputKind::object && !MappedFile(object).characters().starts_with("\177ELF")) {
            objects_.push_back(
                {.undefined_symbols = {"__gxx_personality_v0"}}); // Bitcode from -flto says nothing to us.
            return;
        }
        for (ObjectSummary& summary : summarize_objects(object)) {
            const bool from_compiler = kind == InputKind::c || kind == InputKind::cxx ||
                                       (kind == InputKind::object && summary.names_its_compiler);
            if (!from_compiler) {
                built_.assembled_code.insert(built_.assembled_code.end(), summary.code.begin(), summary.code.end());
            }
            objects_.push_back(std::move(summary));
        }
    }

    Path compile(const Path& source, InputKind kind) {
        const Path stem = folder_ / std::to_string(names_.size());
        Path object = stem.native() + ".o";
        names_.emplace_back(object, source);
        std::optional<std::string> replacement;
        if (kind == InputKind::assembly) {
            replacement = cleaned_assembly(source);
        } else if (kind == InputKind::m4_assembly) {
            replacement = expanded_assembly(source, stem.native() + ".m4");
        } else {
            static_cast<void>(
                read_text(source)); // Refuses UTF-16 by name; a compiler would complain of every character.
        }
        Words command = toolchain_.driver;
        append(command, {"-g", "-c", "-o", object});
        append(command, options_->compile_flags);
        if (kind != InputKind::c && kind != InputKind::cxx && source.has_parent_path()) {
            append(command, {"-I", source.parent_path()}); // `.include` does not look beside the file by itself.
        }
        command.push_back(replacement ? stem.native() + ".s" : as_operand(source));
        if (replacement) {
            OutputFile(command.back()).write(*replacement);
            names_.emplace_back(command.back(), source);
        }
        const CommandResult result = run_command(command);
        if (result.status != 0) {
            const bool is_c = kind == InputKind::c || kind == InputKind::cxx;
            throw Error(source, is_c ? "the compiler refused it" : "the assembler refused it", advice_for(source, kind),
                        in_users_names(result.errors));
        }
        built_.warnings += in_users_names(result.errors);
        return object;
    }

    static std::string advice_for(const Path& source, InputKind kind) {
        const std::string contents = read_text(source);
        if (contents.find("@PAGE") != std::string::npos) {
            return "@PAGE and @PAGEOFF are Apple's spellings: for Linux write `adrp x0, name` and `add x0, x0, "
                   ":lo12:name`";
        }
        if (kind == InputKind::assembly &&
            (contents.find("#define") != std::string::npos || contents.find("#include") != std::string::npos)) {
            return "#define and #include need the C preprocessor: give the file a name that ends in .S";
        }
        if (kind == InputKind::assembly && contents.find("define(") != std::string::npos) {
            return "define() needs m4: give the file a name that ends in .asm";
        }
        return "correct the lines that it names";
    }

    [[nodiscard]] bool any_object_has(Words ObjectSummary::* list, std::string_view name) const {
        return std::ranges::any_of(objects_, [&](const ObjectSummary& object) {
            return std::ranges::find(object.*list, name) != (object.*list).end();
        });
    }

    /// The ways to link, best first.
    [[nodiscard]] std::vector<Words> link_modes() const {
        if (any_object_has(&ObjectSummary::global_symbols, "_start")) {
            // As `ld` and `ld -lc` would: with no library if none is needed, and otherwise with its dynamic linker to
            // set it up.
            return {{"-nostdlib", "-static", "-no-pie"}, {"-nostartfiles", "-no-pie"}};
        }
        if (std::ranges::any_of(objects_, &ObjectSummary::has_short_addresses)) {
            return {{"-no-pie"}};
        }
        return {{}, {"-no-pie"}};
    }

    [[nodiscard]] Words libraries() const {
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
            Words command = toolchain_.driver;
            // `ldr x0, =label` puts an address in the code, for the dynamic linker to slide.
            for (const Words& part :
                 {toolchain_.link_flags, options_->compile_flags, mode, Words{"-Wl,-z,notext", "-o", built_.executable},
                  operands_, options_->link_flags}) {
                append(command, part);
            }
            if (std::ranges::find(mode, "-nostdlib") == mode.end()) {
                append(command, libraries());
            }
            result = run_command(command);
            if (result.status == 0 && !std::filesystem::exists(built_.executable)) {
                throw Error(toolchain_.driver.front(), "made no program",
                            "take -c, -S and -o out of --cflags and --ldflags");
            }
            if (result.status == 0) {
                return;
            }
        }
        const Words inputs(options_->inputs.begin(), options_->inputs.end());
        throw Error(join(inputs, ", "), "the linker refused to make a program", link_advice(result.errors),
                    in_users_names(result.errors));
    }

    [[nodiscard]] std::string link_advice(const std::string& errors) const {
        if (errors.find("multiple definition") != std::string::npos ||
            errors.find("duplicate symbol") != std::string::npos) {
            return "two inputs define the same global name: drop one of them, or rename it";
        }
        const auto is_global = [&](std::string_view name) {
            return any_object_has(&ObjectSummary::global_symbols, name);
        };
        Words wanted = is_global("main") || is_global("_start") ? Words{} : Words{"main", "_start"};
        const bool has_entry = wanted.empty();
        for (const ObjectSummary& object : objects_) {
            std::ranges::copy_if(object.undefined_symbols, std::back_inserter(wanted),
                                 [&](const std::string& name) { return !name.empty() && !is_global(name); });
        }
        for (const std::string& name : wanted) {
            if (any_object_has(&ObjectSummary::local_symbols, name)) {
                return text("{} is defined, but only for its own file: add `.globl {}`", name, name);
            }
            if (is_global("_" + name)) {
                return text("the underscore of _{} is Apple's spelling: for Linux write {}", name, name);
            }
        }
        if (!has_entry) {
            return "no input defines main or _start: add the file that does";
        }
        if (errors.find("align") != std::string::npos) {
            return "if a label follows a string or bytes, put `.p2align 3` before it";
        }
        return "add the file that defines what is missing, or a library with --ldflags";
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
};

} // namespace

bool is_build_input(const Path& path) {
    const InputKind kind = kind_of(path);
    return kind != InputKind::unknown && kind != InputKind::shared_library && !is_linked_image(path);
}

BuiltProgram build_program(const BuildOptions& options, const Path& folder) {
    return Builder(options, folder).build();
}

} // namespace abide
