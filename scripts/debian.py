"""Fetches Debian's arm64 packages and source packages into .deps/. Nothing is installed."""

import getpass
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from outside import DEPS


def shell(command: str, folder: Path) -> None:
    done = subprocess.run(command, shell=True, cwd=folder, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{done.stdout[-4000:]}\n`{command}` failed with status {done.returncode}")


@contextmanager
def private_apt(kind: str) -> Iterator[tuple[str, Path]]:
    """An apt-get command with package lists of its own, and a scratch folder. `kind` is deb or deb-src."""
    archives = subprocess.check_output(
        ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)", "Identifier: Packages", "Component: main"], text=True
    )
    release = subprocess.check_output(". /etc/os-release && echo $VERSION_CODENAME", shell=True, text=True).strip()
    with tempfile.TemporaryDirectory(dir=DEPS) as name:
        scratch = Path(name)
        shell("mkdir -p lists/partial cache/archives/partial none && touch status", scratch)
        own = sorted({line for line in archives.splitlines() if line.split()[1] in (release, f"{release}-security")})
        (scratch / "sources.list").write_text("".join(f"{kind} {line} main\n" for line in own))
        settings = {
            "APT::Architecture": "arm64", "APT::Architectures": "arm64", "APT::Sandbox::User": getpass.getuser(), "Debug::NoLocking": "true",
            "Dir::State::Lists": scratch / "lists", "Dir::State::Status": scratch / "status", "Dir::Cache": scratch / "cache",
            "Dir::Etc::SourceList": scratch / "sources.list", "Dir::Etc::SourceParts": scratch / "none",
        }
        apt = "apt-get -qq " + " ".join(f"'-o{key}={value}'" for key, value in settings.items())
        shell(f"{apt} update", scratch)
        yield apt, scratch


def sysroot(name: str, packages: str) -> Path:
    """A folder with the files of these packages, and of no others."""
    folder = DEPS / name
    listing = folder / "packages"
    if not listing.exists() or listing.read_text() != packages:
        with private_apt("deb") as (apt, scratch):
            shell(f"{apt} download {packages} && rm -rf '{folder}' && for each in *.deb; do dpkg-deb --extract $each '{folder}'; done", scratch)
        # A link to an absolute path would lead out of the folder.
        for link in folder.rglob("*"):
            if link.is_symlink() and (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(folder / target.relative_to("/"))
        listing.write_text(packages)
    return folder


def built_from_source(package: str, commands: str) -> Path:
    """The package's upstream source, in which the commands have run."""
    folder = DEPS / package
    recipe = folder / "recipe"
    if not recipe.exists() or recipe.read_text() != commands:
        with private_apt("deb-src") as (apt, scratch):
            shell(f"{apt} source --download-only {package} && rm -rf '{folder}' && mkdir '{folder}'", scratch)
            shell(f"tar xf {package}_*.orig.tar.?z -C '{folder}' --strip-components=1", scratch)
        shell(commands, folder)
        recipe.write_text(commands)
    return folder
