#include "harness/declarations.hpp"

#include "loader/image.hpp"
#include "loader/macho/debug_map.hpp"
#include "loader/scalable_types.hpp"
#include "support/subprocess.hpp"

#include "harness/declared_buffers.hpp"
#include "harness/input_kind.hpp"
#include "harness/passing_probe.hpp"
#include "support/temporary_folder.hpp"
#include <algorithm>
#include <nlohmann/json.hpp>

namespace abide {
namespace {

constexpr std::string_view pointer_prefix = "abide_pointer_to_";

/// So that size_t, uint8_t, bool and the types of NEON and SVE need no #include.
std::string prelude_for(std::string_view source) {
    const bool has_vectors = std::ranges::any_of(
        std::array{"x1_t", "x2_t", "x3_t", "x4_t", "x8_t", "x16_t", "float16_t", "float32_t", "float64_t"},
        [&](const char* name) { return source.find(name) != std::string_view::npos; });
    return text("#include <stdbool.h>\n#include <stddef.h>\n#include <stdint.h>\ntypedef long ssize_t;\n{}{}{}",
                mentions_scalable_type(source) ? "#include <arm_sve.h>\n" : "",
                has_vectors ? "#include <arm_neon.h>\n" : "",
                source.find("FILE") != std::string_view::npos ? "#include <stdio.h>\n" : "");
}

std::string include_line(const Path& header) {
    static_cast<void>(read_text(header)); // Names a missing file, or one in UTF-16.
    return text("#include \"{}\"\n", std::filesystem::absolute(header));
}

/// GCC takes no attribute between a definition's parameters and its body.
std::string with_attributes_first(const std::string& declaration) {
    const std::size_t start = declaration.find_last_of(";}") + 1;
    for (std::size_t at = declaration.find("__attribute__", start); at != std::string::npos;
         at = declaration.find("__attribute__", at + 1)) {
        const std::string before = declaration.substr(start, at - start);
        if (trimmed(before).ends_with(')') && !trimmed(before).starts_with("__attribute__") &&
            std::ranges::count(before, '(') == std::ranges::count(before, ')')) {
            return text("{} {} {}", declaration.substr(0, start), declaration.substr(at), before);
        }
    }
    return declaration;
}

class DeclarationCompiler {
public:
    DeclarationCompiler(Target target, const BuildOptions& build)
        : target_(target), build_(&build), flags_(build.compile_flags),
          toolchain_(find_toolchain(target, build.compiler, folder_.path())) {}

    /// A bare declaration would lose its parameters' names, so it gets an empty body.
    std::vector<Prototype> from_prototype(const std::string& declaration, const std::string& includes) {
        const std::string subject = text("--proto '{}'", declaration);
        const std::string body = declaration.substr(0, declaration.find_last_not_of("; \t\r\n") + 1);
        // In a definition `f()` has no parameters, and Clang says so only if it is written out.
        const std::string definition = body.ends_with("()") ? body.substr(0, body.size() - 1) + "void)" : body;
        allow_types_in(body);
        const std::string source =
            text("{}{}#line 1 \"--proto\"\n{}\n{{}}\n", prelude_for(body), includes, with_attributes_first(definition));
        std::vector<Prototype> found = compile(subject, source);
        probe(found, source);
        if (!includes.empty() || body.find_first_of("[#") != std::string::npos ||
            body.find("access") != std::string::npos) {
            read_buffers(found, source);
        }
        if (found.empty()) {
            throw Error(subject, "declares no external function with a prototype",
                        "write it as in a header, without `static`: 'int f(int n)'");
        }
        return found;
    }

    /// Clang lists the functions. A pointer to each then puts its type into DWARF.
    std::vector<Prototype> from_header(const Path& header, const std::string& earlier) {
        allow_types_in(read_text(header));
        const std::string start = prelude_for(read_text(header)) + earlier + include_line(header);
        const std::map<std::string, Words> functions = functions_in(header, start);
        std::string source = start;
        for (const auto& [name, parameters] : functions) {
            source += text("#undef {1}\n__typeof__({1}) *{0}{1} = 0;\n", pointer_prefix, name);
        }
        std::vector<Prototype> found = compile(header, source);
        std::erase_if(found, [](const Prototype& each) { return !each.name.starts_with(pointer_prefix); });
        for (Prototype& prototype : found) {
            prototype.name.erase(0, pointer_prefix.size());
            const Words& names = functions.at(prototype.name);
            for (std::size_t index = 0; index < std::min(names.size(), prototype.parameters.size()); ++index) {
                prototype.parameters[index].name = names[index];
            }
        }
        probe(found, start);
        read_buffers(found, start);
        std::ranges::sort(found, {}, &Prototype::name);
        return found;
    }

    [[nodiscard]] std::vector<Prototype> from_caller(const Path& source, const Words& symbols) const {
        const Path output = folder_.path() / "caller";
        const Words flags{"-g", "-O1", "-fno-lto", "-w", "-c", "-o", output, std::filesystem::absolute(source)};
        std::vector<Prototype> found;
        if (run_command(toolchain_.driver + flags_ + flags).status != 0) {
            return found;
        }
        const MappedFile file(output);
        const DebugInfo info({macho::dwarf_in(macho::MachFile({file.bytes(), output}))});
        for (const std::string& symbol : symbols) {
            if (auto declared = symbol.starts_with('_') ? info.prototype_named(symbol.substr(1), {}) : std::nullopt) {
                found.push_back(std::move(*declared));
            }
        }
        return found;
    }

private:
    /// A compiler takes SVE's types only for a core that has SVE. A -march of the user's comes later, and wins.
    /// Clang cannot pass them for macOS at all, so they are read as for Linux.
    void allow_types_in(std::string_view declarations) {
        if (mentions_scalable_type(declarations)) {
            flags_ = Words{"-march=armv8.2-a+sve+bf16"} + build_->compile_flags;
            if (std::exchange(target_, Target::linux_os) == Target::macos) {
                toolchain_ = find_toolchain(target_, build_->compiler, folder_.path());
            }
        }
    }

    [[nodiscard]] Path write_source(const std::string& source) const {
        Path path = folder_.path() / "declarations.c";
        OutputFile(path).write(source);
        return path;
    }

    /// `declarations` is the C that the prototypes came from.
    void probe(std::vector<Prototype>& prototypes, const std::string& declarations) const {
        probe_records(prototypes, [&](const std::string& probes) {
            const Words flags{
                "-O1", "-w", "-g0", "-fno-lto", "-fno-sanitize=all", "-fno-stack-protector", "-fomit-frame-pointer",
                "-S",  "-o", "-"};
            return run_command(toolchain_.driver + flags_ + flags + Words{write_source(declarations + probes)}).output;
        });
    }

    void read_buffers(std::vector<Prototype>& prototypes, const std::string& declarations) const {
        const Words flags{"-w", "-E", "-P", write_source(declarations)};
        read_declared_buffers(run_command(toolchain_.driver + flags_ + flags).output, prototypes);
    }

    /// Each with the names of its parameters.
    [[nodiscard]] std::map<std::string, Words> functions_in(const Path& header, const std::string& source) const {
        const std::optional<std::string> clang = find_clang();
        if (!clang) {
            throw Error("clang", "not found, and --header needs it",
                        "install it (Debian: clang-19), or give each declaration with --proto");
        }
        const Words driver = target_ == Target::macos ? toolchain_.driver : find_toolchain(target_, clang, {}).driver;
        const CommandResult result = run_command(
            driver + flags_ + Words{"-w", "-fsyntax-only", "-Xclang", "-ast-dump=json", write_source(source)});
        if (result.status != 0) {
            throw Error(header, "the compiler refused it",
                        "a header must be C; name the folders that it includes from with -I", result.errors);
        }
        constexpr int depth_of_parameters = 5;
        const auto tree = nlohmann::json::parse(
            result.output, [](int depth, auto /*event*/, auto& /*part*/) { return depth <= depth_of_parameters; });
        std::map<std::string, Words> functions;
        for (const auto& node : tree.value("inner", nlohmann::json::array())) {
            if (node.value("kind", "") == "FunctionDecl" && !node.value("isImplicit", false) &&
                !node.value("inline", false) && node.value("storageClass", "") != "static") {
                Words& names = functions[node.value("name", "")] = {};
                for (const auto& child : node.value("inner", nlohmann::json::array())) {
                    if (child.value("kind", "") == "ParmVarDecl") {
                        names.push_back(child.value("name", ""));
                    }
                }
            }
        }
        return functions;
    }

    /// libdw applies no relocations, so an ELF object is linked. A Mach-O one needs none.
    [[nodiscard]] std::vector<Prototype> compile(const std::string& subject, const std::string& source) const {
        const Path output = folder_.path() / "declarations";
        const Words kind =
            target_ == Target::macos ? Words{"-c"} : toolchain_.link_flags + Words{"-shared", "-nostdlib", "-fPIC"};
        const CommandResult result = run_command(
            toolchain_.driver + flags_ + kind +
            Words{"-g", "-O0", "-fno-lto", "-w", "-fno-builtin", "-fno-common", "-o", output, write_source(source)});
        if (result.status != 0) {
            throw Error(
                subject, "the compiler refused it",
                "write one function's C declaration, after the types that it needs; or name a header with --header",
                result.errors);
        }
        auto file = std::make_unique<MappedFile>(output);
        if (target_ == Target::macos) {
            return DebugInfo({macho::dwarf_in(macho::MachFile({file->bytes(), output}))}).defined_prototypes();
        }
        return load_elf_image(std::move(file))->debug_info().defined_prototypes();
    }

    Target target_;
    const BuildOptions* build_;
    Words flags_;
    TemporaryFolder folder_;
    Toolchain toolchain_;
};

} // namespace

Prototype compile_prototype(const std::string& declaration, std::span<const Path> headers, Target target,
                            const BuildOptions& build) {
    std::string includes;
    for (const Path& header : headers) {
        includes += include_line(header);
    }
    const std::vector<Prototype> found = DeclarationCompiler(target, build).from_prototype(declaration, includes);
    // A header may define functions too.
    return std::ranges::max(found, {},
                            [&](const Prototype& each) { return declaration.find(each.name) != std::string::npos; });
}

std::vector<Prototype> callers_declarations(const BuildOptions& build, const BuiltProgram& program) {
    std::vector<Prototype> all;
    for (const Path& input : build.inputs) {
        if (program.target == Target::macos && !program.assembled_symbols.empty() && is_compiled(kind_of(input))) {
            std::ranges::copy(DeclarationCompiler(program.target, build).from_caller(input, program.assembled_symbols),
                              std::back_inserter(all));
        }
    }
    return all;
}

std::vector<Prototype> compile_declarations(const Declarations& declarations, Target target,
                                            const BuildOptions& build) {
    if (declarations.empty()) {
        return {};
    }
    DeclarationCompiler compiler(target, build);
    std::vector<Prototype> all;
    const auto add = [&](const std::vector<Prototype>& more) {
        std::ranges::copy_if(more, std::back_inserter(all), [&](const Prototype& each) {
            return std::ranges::find(all, each.name, &Prototype::name) == all.end();
        });
    };
    std::string includes;
    std::vector<std::vector<Prototype>> from_headers;
    for (const Path& header : declarations.headers) {
        from_headers.push_back(compiler.from_header(header, includes));
        includes += include_line(header);
    }
    for (const std::string& declaration : declarations.prototypes) {
        add(compiler.from_prototype(declaration, includes));
    }
    for (std::vector<Prototype>& found : from_headers) {
        for (Prototype& prototype : found) {
            prototype.is_from_header = true;
        }
        add(found);
    }
    return all;
}

} // namespace abide
