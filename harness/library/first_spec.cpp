#include "harness/library/spec_file.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace abide {
namespace {

std::string toml_string(const std::string& word) {
    std::ostringstream quoted;
    quoted << std::quoted(word);
    return quoted.str();
}

/// Nothing for an empty list.
std::string toml_list(std::string_view key, Words words) {
    std::ranges::transform(words, words.begin(), toml_string);
    return words.empty() ? "" : text("{} = [{}]\n", key, join(words, ", "));
}

std::string declaration_text(const Prototype& prototype) {
    const auto declare = [](const Type& type, const std::string& name) {
        return text("{}{}{}", type.name, type.name.ends_with('*') || name.empty() ? "" : " ", name);
    };
    Words parameters;
    for (const Parameter& parameter : prototype.parameters) {
        parameters.push_back(declare(*parameter.type, parameter.name));
    }
    return text("{}({})", declare(*prototype.result, prototype.name),
                parameters.empty() ? "void" : join(parameters, ", "));
}

std::string open_word(const std::string& name, const Type& pointer) {
    if (pointer.element->function) {
        return name + "=&?";
    }
    return text("{}={}[?]", name, pointer.element->is_const ? "in" : "inout");
}

std::string entry_text(const RoutineUnderTest& routine, bool has_references) {
    const Domain domain = routine.domain();
    Words words;
    Words inferred;
    for (std::size_t index = 0; index < routine.prototype.parameters.size(); ++index) {
        const Parameter& parameter = routine.prototype.parameters[index];
        const PartDomain& part = domain.parts[index];
        const std::string name = parameter.name.empty() ? std::to_string(index + 1) : parameter.name;
        if (part.source.empty() && parameter.type->kind == Type::Kind::pointer) {
            words.push_back(open_word(name, *parameter.type));
        } else if (part.buffer && !parameter.declared_buffer.empty()) {
            inferred.push_back(text("{}={}", name, parameter.declared_buffer));
        }
        const Type& held = parameter.type->kind == Type::Kind::pointer ? *parameter.type->element : *parameter.type;
        const std::vector<Leaf> leaves = leaves_of(held);
        const Words paths = paths_of_leaves(held);
        for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
            if (leaves[leaf].type->kind == Type::Kind::pointer) {
                words.push_back(open_word(name + (paths[leaf].empty() ? "[]" : paths[leaf]), *leaves[leaf].type));
            }
        }
    }
    std::string entry = text("\n[[routine]]\n# {}\nname = {}\n", declaration_text(routine.prototype),
                             toml_string(routine.prototype.name));
    if (has_references && routine.reference.empty()) {
        entry += "reference = false # None was found by its name.\n";
    }
    return entry + (inferred.empty() ? "" : text("# The declaration says {}\n", join(inferred, ", "))) +
           toml_list("args", words);
}

} // namespace

std::string first_spec(const Bench& bench, const Path& path) {
    const RoutineOptions& options = bench.options();
    const BuildOptions& build = options.run.build;
    const auto from_spec = [&](const std::vector<Path>& files) {
        Words names;
        for (const Path& file : files) {
            names.push_back(std::filesystem::proximate(file, std::filesystem::absolute(path).parent_path()));
        }
        return names;
    };
    std::vector<Path> folders;
    Words macros;
    Words flags;
    for (auto flag = build.compile_flags.begin(); flag != build.compile_flags.end(); ++flag) {
        if (const bool has_value = flag + 1 != build.compile_flags.end(); *flag == "-I" && has_value) {
            folders.emplace_back(*++flag);
        } else if (*flag == "-D" && has_value) {
            macros.push_back(*++flag);
        } else {
            flags.push_back(*flag);
        }
    }
    std::string spec =
        "# Replace each ? by a count of elements, such as n or w*h; rows take [WIDTH, HEIGHT, STRIDE].\n"
        "# Add a range for each number that cannot be just any, as in \"n=1..64\".\n"
        "version = 1\n" +
        toml_list("sources", from_spec(build.inputs)) +
        toml_list("headers", from_spec(options.run.declarations.headers)) +
        toml_list("references", from_spec(options.reference ? std::vector{*options.reference} : std::vector<Path>{})) +
        toml_list("include", from_spec(folders)) + toml_list("define", macros) + toml_list("cflags", flags) +
        toml_list("ldflags", build.link_flags) + (build.target == Target::macos ? "target = \"macos\"\n" : "") +
        toml_list("args", options.description.arguments) + toml_list("secret", options.description.secrets);
    for (const RoutineUnderTest& routine : bench.routines()) {
        spec += entry_text(routine, bench.has_reference());
    }
    return spec;
}

} // namespace abide
