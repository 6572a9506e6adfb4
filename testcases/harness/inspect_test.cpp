#include "helpers/macos.hpp"

#include <regex>

namespace abide::test {
namespace {

using Facts = std::multiset<std::string>;

nlohmann::json inspected(const std::string& file, const std::string& options = "") {
    const Run run = shell(text("$ABIDE inspect '{}' --json - {}", file, options));
    run.check_clean();
    return nlohmann::json::parse(run.output)["files"];
}

/// The words of each line that the command prints.
std::vector<Words> table_of(const Words& command) {
    std::vector<Words> rows;
    const std::string output = run_command(command).output;
    for (const std::string_view line : split_lines(output)) {
        std::istringstream stream{std::string(line)};
        rows.emplace_back(std::istream_iterator<std::string>(stream), std::istream_iterator<std::string>());
    }
    return rows;
}

std::string unversioned(const std::string& name) {
    return name.substr(0, name.find('@'));
}

std::string plain_address(const std::string& digits) {
    return text("{:#x}", std::stoull(digits, nullptr, 16));
}

void check_same(const Facts& ours, const Facts& theirs) {
    Words different;
    std::ranges::set_symmetric_difference(ours, theirs, std::back_inserter(different));
    different.resize(std::min<std::size_t>(different.size(), 5));
    CHECK_MESSAGE(different.empty(), join(different, "; "));
    CHECK_FALSE(ours.empty());
}

void check_symbols(const std::string& file, const nlohmann::json& parts) {
    Facts ours;
    for (const auto& part : parts) {
        for (const auto& symbol : part["symbols"]) {
            ours.insert(text("{} {}", symbol["address"].get<std::string>(), unversioned(symbol["name"])));
        }
        for (const auto& import : part["imports"]) {
            ours.insert(unversioned(import["name"]));
        }
    }
    Facts theirs;
    const auto all = table_of({"llvm-nm-19", file});
    for (const Words& row : all.empty() ? table_of({"llvm-nm-19", "-D", file}) : all) {
        if (row.size() > 1) {
            theirs.insert(row.size() == 2 ? unversioned(row[1])
                                          : text("{} {}", plain_address(row[0]), unversioned(row[2])));
        }
    }
    check_same(ours, theirs);
}

void check_sizes(const std::string& file, const nlohmann::json& parts) {
    Facts ours;
    for (const auto& part : parts) {
        for (const auto& section : part["sections"]) {
            if (const std::string name = section["name"];
                !name.starts_with(".rela") || section["permissions"] != "---") {
                ours.insert(text("{} {}", name.substr(name.find(',') + 1), section["size"].get<std::uint64_t>()));
            }
        }
    }
    std::erase_if(ours, [](const std::string& fact) {
        return fact.starts_with(".symtab") || fact.starts_with(".strtab") || fact.starts_with(".shstrtab");
    });
    Facts theirs;
    for (const Words& row : table_of({"llvm-size-19", "-A", file})) {
        if (row.size() == 3 && std::isdigit(static_cast<unsigned char>(row[1][0])) != 0) {
            theirs.insert(row[0] + ' ' + row[1]);
        }
    }
    check_same(ours, theirs);
}

Facts relocations_in(const nlohmann::json& parts, bool has_fixups) {
    Facts ours;
    for (const auto& part : parts) {
        for (const auto& each : part["relocations"]) {
            const bool has_own_address = part["format"] == "ELF" || has_fixups;
            const std::string symbol = each["symbol"];
            ours.insert(text("{} {} {}", has_own_address ? each["address"].get<std::string>() : "",
                             has_fixups ? "" : each["type"].get<std::string>(),
                             symbol.empty() ? "*ABS*" : unversioned(symbol)));
        }
    }
    return ours;
}

void check_relocations(const std::string& file, const nlohmann::json& parts) {
    const bool is_object = parts[0]["kind"] == "object";
    const bool has_fixups = !is_object && parts[0]["format"] == "Mach-O";
    const Facts ours = relocations_in(parts, has_fixups);
    Facts theirs;
    const Words options = has_fixups ? Words{"--macho", "--rebase", "--bind", "--lazy-bind", "--weak-bind"}
                                     : Words{is_object ? "-r" : "-R"};
    for (const Words& row : table_of(Words{"llvm-objdump-19", file} + options)) {
        if (has_fixups && row.size() > 3 && row[2].starts_with("0x")) {
            theirs.insert(text("{}  {}", plain_address(row[2]),
                               row.size() == 4 ? "*ABS*" : row[row.size() - (row.back().starts_with('(') ? 2 : 1)]));
        } else if (row.size() == 3 && (row[1].starts_with("R_") || row[1].starts_with("ARM64_"))) {
            theirs.insert(text("{} {} {}", row[1].starts_with("R_") ? plain_address(row[0]) : "", row[1],
                               unversioned(row[2].substr(0, std::min(row[2].find("+0x"), row[2].find("-0x"))))));
        }
    }
    check_same(ours, theirs);
}

} // namespace

TEST_CASE("symbols, sizes and relocations are those that LLVM's tools list") {
    const Workspace workspace;
    const std::string debian = debian_sysroot() + "/usr/";
    const std::string macos = in_repository(".deps/macos/");
    shell("$ABIDE sdk sdk && clang-19 --target=arm64-apple-macos11 -isysroot sdk -c -fno-unwind-tables "
          "-fno-asynchronous-unwind-tables -o mach.o " +
          in_repository("examples/my_pow/main.c"))
        .check_clean();
    for (const std::string& file :
         {debian + "bin/lua5.4", debian + "bin/sqlite3", debian + "bin/zstd", debian + "bin/openssl",
          debian + "bin/cjpeg", debian + "lib/aarch64-linux-gnu/libstdc++.so.6",
          debian + "lib/aarch64-linux-gnu/libjpeg.so.62", std::string("/usr/aarch64-linux-gnu/lib/libc_nonshared.a"),
          std::string("/usr/aarch64-linux-gnu/lib/crt1.o"), macos + "bin/bzip2", macos + "bin/xz",
          macos + "lib/libsqlite3.dylib", std::string("mach.o")}) {
        INFO(file);
        const auto parts = inspected(file, "--show sections,symbols,imports,relocations");
        check_symbols(file, parts);
        check_sizes(file, parts);
        check_relocations(file, parts);
    }
}

TEST_CASE("code is shown with its symbols, relocations and data, and is never run") {
    const Workspace workspace;
    write_file("f.s", ".globl main\nmain: adrp x0, name\nadd x0, x0, :lo12:name\nbl creat\nldr w0, 1f\nb main\n1: "
                      ".word 0xd65f03c0\n.data\nname: .asciz \"ran\"\n");
    const std::string object = shell("$ABIDE inspect " + gcc("f.o", {"-c", "f.s"})).output;
    const std::string program = shell("$ABIDE inspect --function main " + gcc("f", {"f.s"})).output;
    for (const auto& [listing, pattern] :
         std::initializer_list<std::pair<std::string, const char*>>{{object, "ELF object for AArch64 Linux"},
                                                                    {object, "bl .*// R_AARCH64_CALL26 creat"},
                                                                    {object, R"(\.word 0xd65f03c0)"},
                                                                    {program, R"(bl .*// creat \(stub\))"},
                                                                    {program, "add x0, .*// name\n"}}) {
        CHECK_MESSAGE(std::regex_search(listing, std::regex(pattern)), pattern, " is not in ", listing);
    }
    CHECK_FALSE(std::filesystem::exists("ran"));
    shell("$ABIDE inspect f.s").check_refused("no ELF or Mach-O header");
    shell("$ABIDE inspect f --function nothing").check_refused("has no symbol");
}

TEST_CASE("imports that abide cannot supply are marked") {
    const auto missing_in = [](const std::string& file, const std::string& options) {
        std::set<std::string> names;
        const auto parts = inspected(file, "--show imports " + options);
        for (const auto& import : parts[0]["imports"]) {
            if (import["missing"]) {
                names.insert(import["name"].get<std::string>());
            }
        }
        return names;
    };
    const std::string zstd = debian_sysroot() + "/usr/bin/zstd";
    CHECK(missing_in(zstd, "-L " + debian_sysroot()).empty());
    CHECK(missing_in(zstd, "-L /usr/aarch64-linux-gnu").contains("deflate"));
    const auto of_python = missing_in(in_repository(".deps/macos-python/bin/python3.12"), "");
    CHECK(of_python.contains("_task_for_pid"));
    CHECK_FALSE(of_python.contains("_malloc"));

    const Workspace workspace;
    write_file("main.c", "int absent(void), puts(const char*);\nint main(void) { return absent() + puts(\"\"); }");
    CHECK_EQ(missing_in(apple_clang("flat", {"-Wl,-flat_namespace,-undefined,dynamic_lookup", "main.c"}), ""),
             std::set<std::string>{"_absent"});
}

TEST_CASE("with a seed the addresses are those of a run") {
    const Workspace workspace;
    write_file("main.c", "#include <stdio.h>\nint main(void) { printf(\"%p\", main); }");
    gcc("elf", {"main.c"});
    shell("$ABIDE sdk sdk && clang-19 --target=arm64-apple-macos11 -isysroot sdk -fuse-ld=lld main.c -o mach")
        .check_clean();
    for (const char* file : {"elf", "mach"}) {
        CHECK_EQ(inspected(file, "--seed 9 --function main")[0]["code"][0]["run_time_address"],
                 abide_run({"--seed", "9", file}).output);
    }
}

TEST_CASE("placement is drawn for both platforms") {
    CHECK_EQ(shell("$ABIDE inspect --proto 'float f(char c, __int128 q, ...)'").output,
             "f               | Linux       | macOS\n"
             "  char c        | w0          | w0, extended                <- differs\n"
             "  __int128 q    | x2, x3      | x1, x2                      <- differs\n"
             "  ...           | as if named | on the stack, 8 bytes each  <- differs\n"
             "  returns float | s0          | s0\n");
}

} // namespace abide::test
