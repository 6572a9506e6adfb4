// Debian's arm64 programs give qemu-aarch64's output, and no finding with their libraries checked too.
#include "helpers/workspace.hpp"

#include "support/random.hpp"

namespace abide::test {
namespace {

std::string run_debian(const std::string& program, const Words& arguments) {
    return check_like_qemu(Words{debian_sysroot() + program} + arguments, {"--check", "all"}, debian_sysroot());
}

std::string sample_text() {
    Random random(5, Random::Purpose::test);
    std::string lines;
    for (int line = 0; line < 5000; ++line) {
        lines += text("{} word{} {:x}\n", random.below(1000), random.below(50), random.next());
    }
    return write_file("text", lines);
}

} // namespace

TEST_CASE("busybox") {
    const Workspace workspace;
    sample_text();
    for (const Words& applet : {Words{"sort", "-n", "text"},
                                {"awk", "{ n[$2] += $1 / 3 } END { print n[\"word7\"] }", "text"},
                                {"sed", "-E", "s/word([0-9]+)/\\1/", "text"},
                                {"sha256sum", "text"},
                                {"bzip2", "-c", "text"},
                                {"ls", "-ln", "."},
                                {"tar", "cf", "-", "text"},
                                {"find", ".", "-type", "f"},
                                {"date", "-u", "-d", "@86400"},
                                {"sh", "-c", "for n in 1 2; do echo $((n * 7)); done; cd /nowhere || echo no"}}) {
        CHECK_NE(run_debian("/bin/busybox", applet), "");
    }
}

TEST_CASE("lua") {
    CHECK_NE(run_debian("/usr/bin/lua5.4", {in_repository("scripts/workloads/mixed.lua"), "3000"}), "");
    CHECK_EQ(run_debian(
                 "/usr/bin/lua5.4",
                 {"-e",
                  "for n in coroutine.wrap(function() for n = 1, 3 do coroutine.yield(n) end end) do io.write(n) end"}),
             "123");
}

TEST_CASE("sqlite3") {
    const Workspace workspace;
    CHECK_NE(run_debian("/usr/bin/sqlite3", {":memory:", ".parameter set @rows 3000",
                                             ".read " + in_repository("scripts/workloads/queries.sql")}),
             "");
    CHECK_EQ(
        run_debian(
            "/usr/bin/sqlite3",
            {"file.db",
             "PRAGMA journal_mode = WAL; CREATE TABLE t(n); INSERT INTO t VALUES (42); SELECT * FROM t; DROP TABLE t"}),
        "wal\n42\n");
}

TEST_CASE("zstd") {
    const Workspace workspace;
    const Words one_thread{"--single-thread", "--no-asyncio", "-c"};
    write_file("text.zst", run_debian("/usr/bin/zstd", one_thread + Words{"-12", sample_text()}));
    CHECK((run_debian("/usr/bin/zstd", one_thread + Words{"-d", "text.zst"}) == read_file("text")));
}

TEST_CASE("openssl") {
    const Workspace workspace;
    sample_text();
    for (const char* digest : {"-md5", "-sha1", "-sha256", "-sha512", "-sha3-256", "-sm3", "-blake2b512"}) {
        CHECK_NE(run_debian("/usr/bin/openssl", {"dgst", digest, "text"}), "");
    }
    const std::string key(64, 'c');
    for (const char* cipher : {"-aes-256-cbc", "-aes-256-ctr", "-chacha20", "-camellia-256-cbc"}) {
        const Words command{"enc", cipher, "-K", key, "-iv", key.substr(32)};
        write_file("secret", run_debian("/usr/bin/openssl", command + Words{"-in", "text"}));
        CHECK((run_debian("/usr/bin/openssl", command + Words{"-d", "-in", "secret"}) == read_file("text")));
    }
    CHECK_NE(run_debian("/usr/bin/openssl", {"mac", "-macopt", "hexkey:" + key, "-in", "text", "POLY1305"}), "");
}

TEST_CASE("the assembly of glibc, OpenSSL and libjpeg-turbo is silent when every instruction is checked") {
    const Workspace workspace;
    const auto check = [](const Words& command) {
        check_like_qemu(command, {"--check", "all", "--check-instructions", "all"}, debian_sysroot());
    };
    const std::string programs = debian_sysroot() + "/usr/bin/";
    write_file("in.ppm", "P6 67 50 255\n" + read_file(sample_text()).substr(0, std::size_t{67} * 50 * 3));
    check({programs + "cjpeg", "-outfile", "out.jpg", "in.ppm"});
    check({programs + "djpeg", "out.jpg"});
    check({programs + "openssl", "dgst", "-sha512", "in.ppm"});
    check({programs + "openssl", "enc", "-aes-128-cbc", "-d", "-nopad", "-K", std::string(32, 'c'), "-iv",
           std::string(32, 'd'), "-in", write_file("block", std::string(160, 'x'))});
    check({gcc("strings", {"-static", "-O1", "-fno-builtin", "-w",
                           in_repository("testcases/programs/portable/library.c"), "-lm"})});
}

TEST_CASE("cjpeg and djpeg") {
    const Workspace workspace;
    write_file("in.ppm", "P6 201 150 255\n" + read_file(sample_text()).substr(0, std::size_t{201} * 150 * 3));
    for (const Words& options : {Words{}, {"-progressive", "-sample", "2x1", "-dct", "fast"}}) {
        write_file("out.jpg", run_debian("/usr/bin/cjpeg", options + Words{"in.ppm"}));
        CHECK_GT(run_debian("/usr/bin/djpeg", {"out.jpg"}).size(), 90000);
        CHECK_NE(run_debian("/usr/bin/djpeg", {"-scale", "1/2", "-fast", "out.jpg"}), "");
    }
}

} // namespace abide::test
