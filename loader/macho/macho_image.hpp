#pragma once

#include "loader/go_table.hpp"
#include "loader/image.hpp"
#include "loader/macho/macho_file.hpp"

namespace abide::macho {

struct Dependency {
    std::string_view install_name;
    bool may_be_absent = false;
    bool is_passed_on = false; ///< Its exports count as this image's.
};

/// What dyld needs to know of an image, besides its fixups and exports.
struct Linkage {
    std::string_view install_name;
    std::vector<Dependency> dependencies;
    std::vector<std::string_view> run_paths;
    Address main; ///< Called like a function. Without it, the plan's entry is jumped to.
    std::uint64_t stack_size = 0;
    std::vector<AddressRange> read_only_after_fixups;
    AddressRange thread_data; ///< What each thread gets a copy of.
};

/// A linked Mach-O executable or library. Its symbols have their C names, without the first underscore.
class MachImage final : public Image {
public:
    explicit MachImage(std::unique_ptr<MappedFile> file);

    [[nodiscard]] const MachFile& file() const { return mach_; }
    [[nodiscard]] const Path& absolute_path() const { return absolute_path_; }
    [[nodiscard]] const Linkage& linkage() const { return linkage_; }

    [[nodiscard]] const Path& path() const override { return file_->path(); }
    [[nodiscard]] const LoadPlan& plan() const override { return plan_; }
    [[nodiscard]] const SymbolTable& symbols() const override;
    [[nodiscard]] const DebugInfo& debug_info() const override;
    [[nodiscard]] std::vector<Address> function_starts() const override { return function_starts_; }
    [[nodiscard]] const GoTable* go_table() const override;
    [[nodiscard]] Address first_code() const override { return linkage_.main ? linkage_.main : plan_.entry; }

private:
    std::unique_ptr<MappedFile> file_;
    Path absolute_path_; ///< The guest may change the current folder before the debug information is needed.
    MachFile mach_;
    LoadPlan plan_;
    Linkage linkage_;
    std::vector<Address> function_starts_;
    mutable std::optional<SymbolTable> symbols_;
    mutable std::optional<DebugInfo> debug_info_;
    mutable std::optional<std::unique_ptr<GoTable>> go_table_;
};

} // namespace abide::macho
