#include "harness/check/check.hpp"

#include "abi_checks/allowances.hpp"
#include "abi_checks/static/check_view.hpp"
#include "harness/check/inline_assembly.hpp"
#include "harness/choose_target.hpp"
#include "loader/archive.hpp"
#include "loader/identify.hpp"
#include "loader/view/object_linker.hpp"
#include "support/temporary_folder.hpp"

namespace abide {
namespace {

bool is_source(const Path& path) {
    return !is_linked_image(path) && (is_assembly(kind_of(path)) || is_compiled(kind_of(path)));
}

class FileChecker {
public:
    explicit FileChecker(const CheckOptions& options) : options_(&options) {
        result.allowed = unused_allowances(options.policy);
    }

    void check(const CodeView& view, ViewCheckOptions view_options = {}) {
        if (options_->build.target.value_or(view.target) != view.target) {
            throw Error(view.files.front().name, text("is for {}", name_of(view.target)), "leave out --target");
        }
        Policy policy = options_->policy;
        policy.platform = platform_of(view.target);
        const auto [prototypes, is_new] = prototypes_.try_emplace(view.target);
        if (is_new && !options_->declarations.empty()) {
            prototypes->second = compile_declarations(options_->declarations, view.target, options_->build);
        }
        policy.prototypes = prototypes->second;
        view_options.cpu = options_->cpu;
        check_view(view, policy, view_options, result);
    }

    void check_objects(const std::vector<Path>& inputs,
                       const std::function<void(const std::string&)>& on_build_warnings) {
        ObjectLinker linker;
        std::optional<TemporaryFolder> folder;
        std::optional<Builder> builder;
        std::optional<InlineAssembly> inline_assembly;
        for (const Path& input : inputs) {
            if (!is_source(input)) {
                linker.add(input, input);
                continue;
            }
            if (!builder || !inline_assembly) {
                const Target target = choose_target(inputs, options_->build.target);
                const Toolchain toolchain = find_toolchain(target, options_->build.compiler, folder.emplace().path());
                builder.emplace(options_->build, folder->path(), target, toolchain);
                inline_assembly.emplace(toolchain, options_->build.compile_flags, folder->path());
            }
            const Unit unit = builder->compile(input);
            on_build_warnings(unit.warnings);
            const bool is_c = is_compiled(kind_of(input));
            linker.add(is_c ? inline_assembly->marked_object(input).value_or(unit.operands.front())
                            : Path(unit.operands.front()),
                       input);
            linker.files().back().is_hand_written = !is_c;
        }
        if (const auto view = linker.finish(); !view->files.empty()) {
            check(*view, {.find_more = [&](const Routines& routines) {
                return inline_assembly ? inline_assembly->check(routines) : std::vector<ViewCheckOptions::KnownBreak>{};
            }});
        }
    }

    LibraryCheck result;

private:
    const CheckOptions* options_;
    std::map<Target, std::vector<Prototype>> prototypes_;
};

void require_checkable(const Path& path) {
    const MappedFile file(path);
    const ByteReader reader(file.bytes(), path);
    if (file.bytes().empty()) {
        throw Error(path, "the file is empty", "save it again");
    }
    if (kind_of(path) == InputKind::unknown && !target_of(reader) && !is_archive(reader)) {
        throw Error(path, "not a source, an object, an archive or a linked file",
                    path.extension() == ".h" ? "give a header with --header"
                                             : "name .s, .S, .c, .o, .a, .so or .dylib files, or executables");
    }
    if (kind_of(path) != InputKind::unknown && !is_source(path) && !target_of(reader) &&
        reader.bytes().size() < page_size &&
        (file.characters().find("GROUP") != std::string_view::npos ||
         file.characters().find("INPUT") != std::string_view::npos)) {
        throw Error(path, "a linker script, which only names other files", "check the files that it names");
    }
}

} // namespace

LibraryCheck check_files(const CheckOptions& options,
                         const std::function<void(const std::string&)>& on_build_warnings) {
    std::vector<Path> objects;
    std::vector<Path> linked;
    for (const Path& input : options.build.inputs) {
        require_checkable(input);
        std::vector<Path>& kind = is_linked_image(input) ? linked : objects;
        // A pattern such as libfoo.so* names one library several times.
        if (std::ranges::none_of(kind, [&](const Path& other) { return std::filesystem::equivalent(input, other); })) {
            kind.push_back(input);
        }
    }
    FileChecker checker(options);
    checker.check_objects(objects, on_build_warnings);
    for (const Path& path : linked) {
        checker.check(*view_linked_file(path));
    }
    return std::move(checker.result);
}

} // namespace abide
