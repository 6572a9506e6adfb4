"""The larger outside suites that scripts/stand-in runs. Each takes the command that stands before a guest program."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from debian import sysroot
from outside import DEPS, ROOT, on_all_cores
from shipped import BASE


@dataclass
class Outcome:
    passed: set[str] = field(default_factory=set)
    tried: set[str] = field(default_factory=set)

    def add(self, name: str, passed: bool) -> None:
        self.tried.add(name)
        if passed:
            self.passed.add(name)


Suite = Callable[[list[str]], Outcome]


def unprivileged(command: list[str | Path], folder: Path) -> subprocess.Popen[str]:
    """Starts it as `nobody` if this is root. PostgreSQL insists on that, and some of Python's tests would set the clock."""
    folder.chmod(0o777)
    prefix = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if os.geteuid() == 0 else []
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(folder), "TMPDIR": str(folder)}
    return subprocess.Popen(
        [*prefix, *command], cwd=folder, env=environment, text=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )


def output_of(command: list[str | Path], folder: Path, seconds: int = 600) -> str | None:
    """None if it fails."""
    process = unprivileged(["timeout", "--kill-after=5", str(seconds), *command], folder)
    output = process.communicate()[0]
    return output if process.returncode == 0 else None


def go_tests(packages: list[str], system: str = "linux") -> Suite:
    def run(runner: list[str]) -> Outcome:
        environment = os.environ | {"GOOS": system, "GOARCH": "arm64", "CGO_ENABLED": "0", "GOTOOLCHAIN": "local", "GOPROXY": "off"}
        command = [str(DEPS / "go/bin/go"), "test", "-short", "-json", "-vet=off", "-count=1", "-timeout=20m"]
        output = subprocess.run(
            [*command, "-exec", " ".join(f"'{word}'" for word in runner), *packages],
            env=environment, cwd="/", stdout=subprocess.PIPE, text=True,
        ).stdout
        outcome = Outcome()
        for event in map(json.loads, output.splitlines()):
            if event["Action"] in ("pass", "fail") and "/" not in event.get("Test", ""):
                outcome.add(f"{event['Package']} {event.get('Test', '(as a whole)')}", event["Action"] == "pass")
        return outcome

    return run


def python_tests(modules: list[str], scratch: Path) -> Suite:
    libraries = "libexpat1 libssl3 libffi8 libbz2-1.0 liblzma5 libcrypt1 libuuid1 libsqlite3-0 dash"
    root = sysroot("cpython", f"{BASE} {libraries} python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libpython3.11-testsuite")
    python = root / "usr/bin/python3.11"
    if not (root / "usr/lib/python3.11/__pycache__").exists() and (host := shutil.which("python3.11")):
        subprocess.run([host, "-m", "compileall", "-qq", root / "usr/lib/python3.11"], capture_output=True)
    # These would look up names, or send packets, beyond the loopback interface.
    left_out = "testHostnameRes test_host_resolution* test_getnameinfo test_idna test_getfqdn* testGetaddrinfo *CAN* *RDS* *TIPC* *VSOCK* *Qipcrtr* *Bluetooth*"
    left_out += " test_getnode test_arp_getnode"
    # Without UDP-Lite in the host's kernel, its tests fail in a way that loses the results of the whole module.
    options = [f"--ignore={pattern}" for pattern in [*left_out.split(), "*UDPLITE*"]]

    def run(runner: list[str]) -> Outcome:
        def run_module(module: str) -> tuple[Path, bool]:
            results = scratch / f"{module}-{Path(runner[0]).name}.xml"
            command: list[str | Path] = [*runner, "-L", root, python, "-m", "test", *options, "--junit-xml", results, f"test_{module}"]
            return results, output_of(command, scratch, 3600) is not None

        outcome = Outcome()
        for module, (results, passed) in zip(modules, on_all_cores(run_module, modules)):
            cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
            outcome.add(f"test_{module} (as a whole)", passed and bool(cases))
            # A test of which a part fails or is skipped has no name in the results. Only the module's status tells which.
            for case in cases:
                if case.find("skipped") is None and (name := case.get("name")):
                    outcome.add(name, case.find("failure") is None and case.find("error") is None)
        return outcome

    return run


def servers(scratch: Path) -> Suite:
    """PostgreSQL and Redis, each on a Unix socket alone."""
    libraries = """libatomic1 libjemalloc2 liblzf1 libcap2 libgpg-error0 libgcrypt20 liblz4-1 liblzma5 libsystemd0 libssl3 libaudit1 libcap-ng0 libpam0g
        libcom-err2 libtinfo6 libffi8 libgmp10 libnettle8 libhogweed6 libunistring2 libidn2-0 libp11-kit0 libtasn1-6 libgnutls30 libkrb5support0
        libk5crypto3 libkeyutils1 libkrb5-3 libgssapi-krb5-2 libicu72 libsasl2-2 libldap-2.5-0 libxml2 libpq5 libreadline8"""
    root = sysroot("servers", " ".join(f"{BASE} {libraries} dash postgresql-15 postgresql-client-15 redis-server redis-tools".split()))
    tools = root / "usr/lib/postgresql/15/bin"

    def ask_server(server: list[str | Path], client: list[str | Path], questions: list[list[str]]) -> list[str | None]:
        with unprivileged(server, scratch) as process:
            deadline = time.monotonic() + 60
            while output_of([*client, *questions[0]], scratch) is None and process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.2)
            answers = [output_of([*client, *question], scratch) for question in questions]
            process.terminate()
        return answers

    def run(runner: list[str]) -> Outcome:
        outcome = Outcome()
        guest: list[str | Path] = [*runner, "-L", root]
        answers = ask_server(
            [*guest, root / "usr/bin/redis-server", "--port", "0", "--unixsocket", "redis", "--logfile", "redis.log"],
            [*guest, root / "usr/bin/redis-cli", "-s", "redis"],
            [["ping"], ["rpush", "list", "b", "a"], ["sort", "list", "alpha"], ["eval", "return 6 * 7", "0"], ["flushall"], ["bgsave"]],
        )
        outcome.add("Redis answers commands", answers == ["PONG\n", "2\n", "a\nb\n", "42\n", "OK\n", "Background saving started\n"])

        # Each runner queries the cluster that the last `initdb` to succeed has made.
        made = output_of([*guest, tools / "initdb", "--no-sync", "--locale=C", "--username=test", "new"], scratch) is not None
        outcome.add("PostgreSQL's initdb", made)
        if made:
            shutil.rmtree(scratch / "data", ignore_errors=True)
            (scratch / "new").rename(scratch / "data")
        query = "create temp table t as select generate_series(1, 10000) n; create index on t (n); select count(*), sum(n) from t where n % 7 = 0"
        answers = ask_server(
            [*guest, tools / "postgres", "-D", "data", "-k", scratch, "-c", "listen_addresses=", "-c", "jit=off"],
            [*guest, tools / "psql", "-h", scratch, "-U", "test", "-qAt", "postgres", "-c"],
            [["select 1"], [query]],
        )
        outcome.add("PostgreSQL answers a query", answers == ["1\n", "1428|7142142\n"])
        return outcome

    return run


def rust_tests(scratch: Path) -> Suite:
    def run(runner: list[str]) -> Outcome:
        subprocess.run([runner[0], "sdk", scratch / "sdk"], check=True, capture_output=True)
        shutil.copytree(ROOT / "scripts/guests/crate", scratch / "crate")
        environment = os.environ | {
            "PATH": f"{DEPS / 'rust/bin'}:{os.environ['PATH']}", "SDKROOT": str(scratch / "sdk"),
            "CARGO_TARGET_AARCH64_APPLE_DARWIN_LINKER": "rust-lld", "CARGO_TARGET_AARCH64_APPLE_DARWIN_RUNNER": " ".join(runner),
        }
        outcome = Outcome()
        for profile in ("test", "release"):
            command = ["cargo", "test", "--offline", "--lib", "--profile", profile, "--target", "aarch64-apple-darwin"]
            done = subprocess.run(command, cwd=scratch / "crate", env=environment, capture_output=True, text=True)
            outcome.add(f"{profile} (as a whole)", done.returncode == 0)
            for words in map(str.split, done.stdout.splitlines()):
                if words[:1] == ["test"] and "..." in words:
                    outcome.add(f"{profile} {words[1]}", words[-1] == "ok")
        return outcome

    return run


def macos_programs(scratch: Path) -> Suite:
    """conda-forge's openssl and python, against the host's."""
    programs = DEPS / "macos-python/bin"
    (scratch / "data").write_bytes(bytes(index * index % 251 for index in range(100_003)))
    key = "0123456789abcdef" * 4
    commands = [["dgst", f"-{name}", "-binary", "data"] for name in ("md5", "sha1", "sha256", "sha512", "sha3-256", "blake2b512", "sm3")]
    commands += [["enc", f"-{name}", "-K", key, "-iv", key[:32], "-in", "data"] for name in ("aes-256-cbc", "aes-256-ctr", "chacha20", "camellia-256-cbc")]
    commands += [["mac", "-macopt", f"hexkey:{key}", "-in", "data", "Poly1305"]]
    commands += [["mac", "-cipher", "aes-256-gcm", "-macopt", f"hexkey:{key}", "-macopt", f"hexiv:{key[:24]}", "-in", "data", "GMAC"]]
    script = str(ROOT / "scripts/guests/library_tour.py")

    def run(runner: list[str]) -> Outcome:
        outcome = Outcome()
        for name, on_host, guest, words in [
            *((f"openssl {' '.join(words[:2])}", "openssl", "openssl", words) for words in commands),
            ("python", "python3", "python3.12", ["-B", script]),
        ]:
            expected = subprocess.run([on_host, *words], cwd=scratch, capture_output=True, check=True)
            actual = subprocess.run([*runner, programs / guest, *words], cwd=scratch, capture_output=True)
            outcome.add(name, actual.returncode == 0 and actual.stdout == expected.stdout)
        return outcome

    return run
