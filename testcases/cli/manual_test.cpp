#include "helpers/workspace.hpp"

namespace abide::test {
namespace {

/// Each `sh` block, and each line with a prompt.
Words scripts_in(const std::string& page) {
    Words scripts;
    bool is_in_block = false;
    for (const std::string_view line : split_lines(page)) {
        if (line.starts_with("```")) {
            is_in_block = line == "```sh";
            scripts.emplace_back();
        } else if (is_in_block) {
            scripts.back() += text("{}\n", line);
        } else if (line.starts_with("$ ")) {
            scripts.push_back(text("{} || test $? = 86\n", line.substr(2)));
        }
    }
    std::erase(scripts, "");
    return scripts;
}

/// What the pages take the reader to have. The scripts that build and test abide cannot run inside a test, so they only
/// have to exist.
constexpr const char* desk = R"sh(set -e
cp -r "$ROOT/examples" . && cp -r examples/labs/linux/* . && mv submissions handed-in && cp handed-in/right/pow.s .
mkdir -p bin scripts build/testcases && ln -s "$ABIDE" bin/abide && touch abide.allow
for script in "$ROOT"/scripts/* abide_tests; do ln -s /bin/true "scripts/${script##*/}"; done
mv scripts/abide_tests build/testcases && ln -sf "$ABIDE" scripts/abide
printf '#!/bin/sh\nexec %s "$@" -batch -ex continue' "$(command -v gdb-multiarch)" >bin/gdb-multiarch && chmod +x bin/gdb*
echo 'add_test(one abide --version)' >build/CTestTestfile.cmake)sh";

} // namespace

TEST_CASE("every command in the manual works") {
    std::vector<Path> pages{in_repository("README.md")};
    pages.insert(pages.end(), std::filesystem::directory_iterator(in_repository("docs")), {});
    std::erase_if(pages, [](const Path& page) { return page.extension() != ".md"; });
    int count = 0;
    for (const Path& page : pages) {
        const Workspace workspace;
        shell(text("ROOT='{}'\n{}", in_repository(""), desk)).check_clean();
        for (const std::string& script : scripts_in(read_file(page))) {
            // The README's first command finds a break, and this host stands for the others.
            write_file("script",
                       replaced(replaced(script, "sum.s   #", "sum.s || test $? = 86 #"), "host1,host2", ":"));
            const Run run = shell(text("PATH=$PWD/bin:'{}':$PATH sh -e script", in_repository(".deps/go/bin")));
            CHECK_MESSAGE(run.status == 0, page, "\n", script, run.errors);
            ++count;
        }
    }
    CHECK_GT(count, 15);
}

} // namespace abide::test
