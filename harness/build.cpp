#include "harness/build.hpp"

#include "harness/assembly_source.hpp"
#include "harness/build_advice.hpp"
#include "harness/choose_target.hpp"
#include "harness/dialects.hpp"
#include "harness/direct_link.hpp"
#include "harness/input_kind.hpp"
#include "loader/identify.hpp"
#include "loader/image.hpp"
#include "support/error.hpp"
#include "support/subprocess.hpp"
#include <algorithm>
#include <csignal>
#include <map>
#include <set>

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

std::string in_users_names(const Unit& unit, std::string messages) {
    for (const auto& [temporary, source] : unit.names) {
        messages = replaced(std::move(messages), temporary.native(), source.native());
    }
    return messages;
}

Unit merged(std::span<const Unit> units) {
    const auto append = [](auto& list, const auto& more) { list.insert(list.end(), more.begin(), more.end()); };
    Unit all;
    for (const Unit& unit : units) {
        append(all.operands, unit.operands);
        append(all.imports, unit.imports);
        append(all.objects, unit.objects);
        append(all.assembled_code, unit.assembled_code);
        append(all.libraries, unit.libraries);
        append(all.names, unit.names);
        all.warnings += unit.warnings;
        all.entry += unit.entry;
        all.is_driver = all.is_driver || unit.is_driver;
        all.allows_duplicates = all.allows_duplicates || unit.allows_duplicates;
    }
    return all;
}

/// Whether the name stands in the source as a whole word, before a bracket.
bool mentions_function(std::string_view source, const std::string& name) {
    for (std::size_t at = source.find(name, 1); at != std::string::npos; at = source.find(name, at + 1)) {
        const bool starts_word = std::isalnum(static_cast<unsigned char>(source[at - 1])) == 0 && source[at - 1] != '_';
        if (starts_word && trimmed(source.substr(at + name.size())).starts_with('(')) {
            return true;
        }
    }
    return false;
}

bool has_short_addresses(const Unit& unit) {
    return std::ranges::any_of(unit.objects, &ObjectSummary::has_short_addresses);
}

/// The flags for each way to link, best first.
std::vector<Words> link_modes(const Unit& all, Target target) {
    const auto defines = [&](std::string_view name) {
        return any_object_has(all.objects, &ObjectSummary::global_symbols, name);
    };
    if (target == Target::macos) {
        const std::array entries{"_main", "_start", "start"};
        const auto* entry = std::ranges::find_if(entries, defines);
        return {entry != entries.end() ? Words{"-Wl,-e", text("-Wl,{}", *entry)} : Words{}};
    }
    // `ldr x0, =label` puts an address in the code, for the dynamic linker to slide.
    Words relocates_code{"-Wl,-z,notext"};
    if (all.is_driver) {
        // The C library's _start comes first, and wins. A library's own needs are for the dynamic linker to meet.
        relocates_code.emplace_back("-Wl,--no-as-needed");
        relocates_code.emplace_back(defines("_start") ? "-Wl,--allow-multiple-definition"
                                                      : "-Wl,--allow-shlib-undefined");
    } else if (defines("_start") && !all.allows_duplicates) {
        // As `ld` and `ld -lc` would: with no library if none is needed, and otherwise with its dynamic linker to
        // set it up.
        return {{"-nostdlib", "-static", "-no-pie"}, relocates_code + Words{"-nostartfiles", "-no-pie"}};
    }
    if (all.allows_duplicates) {
        relocates_code.emplace_back("-Wl,--allow-multiple-definition");
    }
    const Words fixed = relocates_code + Words{"-no-pie"};
    return has_short_addresses(all) ? std::vector<Words>{fixed} : std::vector{relocates_code, fixed};
}

std::string warn_of_unused_main(const Unit& all) {
    const auto starts = std::ranges::find_if(all.objects, [](const ObjectSummary& object) {
        return std::ranges::count(object.global_symbols, "_start") > std::ranges::count(object.global_symbols, "main");
    });
    const bool is_unused = starts != all.objects.end() && !all.is_driver &&
                           any_object_has(all.objects, &ObjectSummary::global_symbols, "main") &&
                           !any_object_has(all.objects, &ObjectSummary::undefined_symbols, "main");
    return is_unused ? "abide: warning: main will not run, since another file defines _start and does not call it\n"
                     : "";
}

Words usual_libraries(const Unit& all, Target target, const Words& mode) {
    if (target == Target::macos || std::ranges::find(mode, "-nostdlib") != mode.end()) {
        return {};
    }
    const bool uses_cxx = std::ranges::any_of(all.objects, [](const ObjectSummary& object) {
        return std::ranges::any_of(object.undefined_symbols, [](const std::string& name) {
            return name.starts_with("_Z") || name.starts_with("__cxa_") || name.starts_with("__gxx_");
        });
    });
    return uses_cxx ? Words{"-Wl,--as-needed", "-lstdc++", "-lm"} : Words{"-Wl,--as-needed", "-lm"};
}

/// A symbol that is defined twice, such as a student's `main` beside the teacher's, may lead to the other's code.
std::vector<CodeSection> sections_to_find(const Unit& all) {
    std::map<std::string_view, unsigned> definitions;
    for (const ObjectSummary& object : all.objects) {
        for (const std::string& name : object.global_symbols) {
            definitions[name] += std::ranges::count(object.weak_symbols, name) == 0 ? 1U : 0U;
        }
    }
    std::vector<CodeSection> sections = all.assembled_code;
    std::erase_if(sections, [&](const CodeSection& section) { return definitions[section.symbol] > 1; });
    return sections;
}

} // namespace

CommandResult Builder::run(const Words& command, const std::string& subject) const {
    constexpr unsigned cpu_seconds = 5;
    if (!sandbox_) {
        return run_command(command);
    }
    CommandResult result = run_command(command, {cpu_seconds, &*sandbox_});
    const auto says_any = [&](std::initializer_list<std::string_view> phrases) {
        return result.status != 0 && std::ranges::any_of(phrases, [&](std::string_view phrase) {
                   return result.errors.find(phrase) != std::string::npos;
               });
    };
    if (result.status == 128 + SIGXCPU || result.status == 128 + SIGXFSZ ||
        says_any({"limit exceeded", "out of memory", "memory exhausted", "File too large"})) {
        throw Error(subject, "building it takes too much time, memory or space",
                    "look for a huge .space, .rept or alignment, or a macro that uses itself");
    }
    if (result.status > 128 ||
        says_any({"signal terminated", "terminated with signal", "unable to execute", "cannot execute",
                  "Internal error", "No space left", "quota exceeded", "shared libraries"})) {
        throw ToolFailure(command.front(), text("failed on {} with status {}", subject, result.status),
                          "check the machine and the toolchain, and grade it again", result.errors);
    }
    return result;
}

Unit Builder::compile(const Path& input) {
    const InputKind kind =
        options_.uses_m4 && kind_of(input) == InputKind::assembly ? InputKind::m4_assembly : kind_of(input);
    Unit unit;
    if (kind == InputKind::shared_library) {
        const Path library = std::filesystem::absolute(input);
        return {.operands = {library, "-Xlinker", "-rpath", "-Xlinker", library.parent_path()},
                .objects = {summarize_library(library, target_)},
                .libraries = {library}};
    }
    const Path object = kind == InputKind::object ? input : compile_source(input, kind, unit);
    unit.operands.push_back(as_operand(object));
    if (kind != InputKind::object && !target_of({MappedFile(object).bytes(), object})) {
        unit.objects.push_back(
            {.undefined_symbols = {"__gxx_personality_v0"}}); // Bitcode from -flto says nothing to us.
        return unit;
    }
    unit.objects = summarize_objects(object);
    for (const ObjectSummary& summary : unit.objects) {
        if (is_assembly(kind) && !summary.unloaded.empty()) {
            const auto& [symbol, section] = summary.unloaded.front();
            throw Error(input, text("{} is in the section {}, which is not loaded", symbol, section),
                        "write `.text` above code and `.data` above variables, in lower case");
        }
        if (!is_compiled(kind) && (kind != InputKind::object || !summary.may_be_compiled)) {
            ++object_count_;
            for (const CodeSection& section : summary.code) {
                unit.assembled_code.emplace_back(section).object = object_count_;
            }
        }
    }
    return unit;
}

std::vector<Unit> Builder::compile_inputs(const Words& static_functions) {
    std::vector<Unit> units;
    for (const Path& input : options_.inputs) {
        units.push_back(compile(input));
        if (kind_of(input) == InputKind::c && !static_functions.empty()) {
            units.back() = keep_static_functions(input, units.back(), static_functions);
        }
    }
    return units;
}

/// A compiler may drop a static function, or change its parameters, unless its address is taken. So the source is
/// compiled again, inside one that takes the addresses.
Unit Builder::keep_static_functions(const Path& source, Unit unit, const Words& names) {
    const std::string contents = read_text(source);
    std::set<std::string> emitted;
    std::set<std::string> dropped;
    for (const std::string& name : names) {
        const std::string symbol = target_ == Target::macos ? "_" + name : name;
        if (any_object_has(unit.objects, &ObjectSummary::local_symbols, symbol)) {
            emitted.insert(name);
        } else if (!any_object_has(unit.objects, &ObjectSummary::global_symbols, symbol) &&
                   mentions_function(contents, name)) {
            dropped.insert(name);
        }
    }
    const auto try_keeping = [&](const std::set<std::string>& kept) {
        const Path wrapper = folder_ / text("{}-keeper.c", file_count_++);
        OutputFile(wrapper).write(
            text("#include \"{}\"\n__attribute__((used)) static const void *const abide_kept[] = {{&{}}};\n",
                 std::filesystem::absolute(source), join(Words(kept.begin(), kept.end()), ", &")));
        try {
            Unit made = compile(wrapper);
            // A name that is only declared must not become an import.
            const bool imports_more =
                std::ranges::any_of(made.objects.front().undefined_symbols, [&](const std::string& symbol) {
                    return kept.contains(symbol.substr(target_ == Target::macos ? 1 : 0)) &&
                           !any_object_has(unit.objects, &ObjectSummary::undefined_symbols, symbol);
                });
            if (!imports_more) {
                unit = std::move(made);
            }
            return !imports_more;
        } catch (const Error&) {
            return false; // One of the names is a macro, or stands only in a comment.
        }
    };
    std::set<std::string> kept = emitted;
    kept.insert(dropped.begin(), dropped.end());
    if (kept.empty() || try_keeping(kept)) {
        return unit;
    }
    if (!emitted.empty()) {
        try_keeping(emitted);
    }
    for (const std::string& name : kept.size() > 1 ? dropped : std::set<std::string>{}) {
        if (emitted.insert(name); !try_keeping(emitted)) {
            emitted.erase(name);
        }
    }
    return unit;
}

Unit Builder::assemble_own(const std::string& source) {
    const std::string stem = folder_ / std::to_string(file_count_++);
    OutputFile(stem + ".s").write(source);
    if (const CommandResult result = run(toolchain_.driver + Words{"-c", "-o", stem + ".o", stem + ".s"}, "the driver");
        result.status != 0) {
        throw ToolFailure(toolchain_.driver.front(), "cannot assemble abide's driver", "check the routine's name",
                          result.errors);
    }
    return {.operands = {stem + ".o"}};
}

Unit Builder::assemble_driver(const Driver& driver) {
    Unit unit = assemble_own(driver.source);
    unit.imports = driver.imports;
    unit.objects.push_back({.global_symbols = {target_ == Target::macos ? "_main" : "main"}});
    unit.is_driver = true;
    unit.entry = driver.entry;
    return unit;
}

void Builder::refuse_source(const Path& source, InputKind kind, const Unit& unit, const std::string& errors) const {
    if (const auto problem =
            is_compiled(kind) ? std::nullopt : diagnose_dialect(read_text(source), errors, target_ == Target::macos)) {
        throw Error(source, "the assembler refused it: " + problem->cause, problem->advice, errors);
    }
    throw Error(source, is_compiled(kind) ? "the compiler refused it" : "the assembler refused it",
                compile_advice(source, target_, errors) +
                    (kind == InputKind::m4_assembly
                         ? "; m4 takes # for the start of a comment, and expands nothing after it"
                         : ""),
                in_users_names(unit, errors));
}

Path Builder::compile_source(const Path& source, InputKind kind, Unit& unit) {
    const std::string stem = folder_ / std::to_string(file_count_++);
    Path object = stem + ".o";
    unit.names.emplace_back(object, source);

    std::optional<std::string> replacement;
    // For macOS Clang preprocesses even a .s file, which cleans it too.
    if (kind == InputKind::assembly && target_ == Target::linux_os) {
        replacement = cleaned_assembly(source);
    } else if (kind == InputKind::m4_assembly) {
        replacement = expanded_assembly(source, stem + ".m4", sandbox_ ? &*sandbox_ : nullptr);
    } else {
        static_cast<void>(read_text(source)); // Refuses UTF-16 by name; a compiler would complain of every character.
    }
    const std::string operand = replacement ? stem + ".s" : as_operand(source);
    if (replacement) {
        OutputFile(operand).write(*replacement);
        unit.names.emplace_back(operand, source);
    }

    const bool is_direct =
        !toolchain_.assembler.empty() && options_.compile_flags.empty() && (replacement || kind == InputKind::assembly);
    Words command =
        is_direct ? Words{toolchain_.assembler, "-g"} : toolchain_.driver + Words{"-g", "-c"} + options_.compile_flags;
    if (is_assembly(kind) && source.has_parent_path()) {
        command = command + Words{"-I", source.parent_path()}; // `.include` does not look beside the file by itself.
    }
    const Words files =
        Words{"-o", object} + (replacement && !is_direct ? Words{"-x", "assembler", operand} : Words{operand});
    const auto translate = [&](const std::string& architecture) {
        const Words option{(is_direct ? "" : "-Wa,") + architecture};
        return run(command + (architecture.empty() ? Words{} : option) + files, source);
    };
    CommandResult result =
        is_assembly(kind) ? assemble_for(*options_.cpu, options_.compile_flags, translate) : translate("");
    if (result.status != 0) {
        if (target_ == Target::macos && is_assembly(kind) && !replacement) {
            result.errors = errors_by_source_line(command, operand, stem).value_or(result.errors);
        }
        refuse_source(source, kind, unit, result.errors);
    }
    unit.warnings = in_users_names(unit, result.errors);
    return object;
}

/// The errors that Clang finds late name the lines of its preprocessor's output.
std::optional<std::string> Builder::errors_by_source_line(const Words& command, const std::string& operand,
                                                          const std::string& stem) const {
    const std::string expanded = stem + "-expanded.s";
    if (run(command + Words{"-E", "-o", expanded, operand}, operand).status != 0) {
        return std::nullopt;
    }
    return with_source_lines(run(command + Words{"-o", stem + ".o", "-x", "assembler", expanded}, operand).errors,
                             expanded);
}

std::vector<Words> Builder::link_commands(const Unit& all, const Path& executable) const {
    if (!all.entry.empty()) {
        // Above 4 GiB, so that a pointer which is cut to 32 bits shows, as it does in a program that is slid.
        const Words low = Words{toolchain_.linker, "-static", "-e", all.entry, "-o", executable} +
                          (all.allows_duplicates ? Words{"--allow-multiple-definition"} : Words{}) + all.operands;
        return has_short_addresses(all) ? std::vector<Words>{low}
                                        : std::vector{low + Words{"-Ttext-segment=0x5500000000"}, low};
    }
    Words imports;
    for (const std::string& symbol : all.imports) {
        imports.push_back("-Wl,-u," + symbol);
    }
    // Without GCC's plugin, ld would leave out an object from -flto, and the link might succeed all the same.
    const bool may_link_directly = toolchain_.direct_link && all.libraries.empty() &&
                                   !any_object_has(all.objects, &ObjectSummary::global_symbols, "__gnu_lto_slim");
    std::vector<Words> commands;
    for (const Words& mode : link_modes(all, target_)) {
        const Words arguments = mode + Words{"-o", executable} + imports + all.operands;
        const bool is_for_linker_alone =
            std::ranges::all_of(mode, [](const std::string& flag) { return flag.starts_with("-Wl,"); });
        if (may_link_directly && is_for_linker_alone) {
            commands.push_back(
                toolchain_.direct_link->command(arguments, all.objects, all.imports, folder_ / "libc-stub.so"));
        }
        commands.push_back(toolchain_.driver + toolchain_.link_flags + options_.compile_flags + arguments +
                           options_.link_flags + usual_libraries(all, target_, mode));
    }
    return commands;
}

BuiltProgram Builder::link(std::span<const Unit> units, const Path& executable) const {
    const Unit all = merged(units);
    const std::string subject = join(Words(options_.inputs.begin(), options_.inputs.end()), ", ");
    CommandResult result;
    for (const Words& command : link_commands(all, executable)) {
        result = run(command, subject);
        if (result.status == 0 && !std::filesystem::exists(executable)) {
            throw ToolFailure(toolchain_.driver.front(), "made no program",
                              "take -c, -S and -o out of --cflags and --ldflags");
        }
        if (result.status == 0) {
            if (target_ == Target::macos) {
                require_fit_for_macos(all.objects, executable, subject);
            }
            return {executable, target_, all.libraries, sections_to_find(all), all.warnings + warn_of_unused_main(all)};
        }
    }
    if (result.errors.find("invalid linker name") != std::string::npos) {
        throw ToolFailure("lld", "not found, and Clang needs it to link", "install it (Debian: lld-19)", result.errors);
    }
    throw Error(subject, text("the linker refused to make a {} program", name_of(target_)),
                link_advice(all.objects, target_, result.errors), in_users_names(all, result.errors));
}

std::vector<ObjectSummary> objects_of(std::span<const Unit> units) {
    return merged(units).objects;
}

Builder builder_for(const BuildOptions& options, const Path& folder) {
    for (const Path& input : options.inputs) {
        if (kind_of(input) == InputKind::unknown) {
            throw Error(input, "not a source, an object or a library",
                        "leave headers out, and put the program's own arguments after --");
        }
        if (MappedFile(input).bytes().empty()) {
            throw Error(input, "the file is empty", "save it again");
        }
    }
    const Target target = choose_target(options.inputs, options.target);
    return {options, folder, target, find_toolchain(target, options.compiler, folder)};
}

BuiltProgram Builder::link_program(std::span<const Unit> units) const {
    // In a folder of its own, so that its name can be anything.
    std::filesystem::create_directory(folder_ / "bin");
    BuiltProgram built = link(units, folder_ / "bin" / options_.inputs.front().stem());
    for (const Unit& unit : units) {
        for (const ObjectSummary& object :
             unit.assembled_code.empty() ? std::span<const ObjectSummary>{} : unit.objects) {
            std::ranges::copy(object.global_symbols, std::back_inserter(built.assembled_symbols));
        }
    }
    return built;
}

BuiltProgram build_program(const BuildOptions& options, const Path& folder) {
    Builder builder = builder_for(options, folder);
    return builder.link_program(builder.compile_inputs());
}

} // namespace abide
