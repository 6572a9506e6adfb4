"""The shipped programs that scripts/real-programs and scripts/bench run, fetched or built from Debian's packages."""

from pathlib import Path

from debian import built_from_source, sysroot

BASE = "libc6 libgcc-s1 libstdc++6 zlib1g libzstd1"


def x264() -> Path:
    configure = "./configure --host=aarch64-linux-gnu --cross-prefix=aarch64-linux-gnu- --bit-depth=8 --disable-opencl"
    return built_from_source("x264", f"{configure} --enable-debug --extra-cflags=-O1 && make -j$(nproc) x264 checkasm")


def x264_encode(folder: Path, width: int, height: int, frames: int) -> list[str]:
    """Writes a moving pattern into the folder, and returns the command that encodes it."""
    pictures = (bytes((x * x // 50 + y * frame + (x + 3 * frame) // 16 * 40) % 256 for y in range(height * 3 // 2) for x in range(width)) for frame in range(frames))
    (folder / "frames.yuv").write_bytes(b"".join(pictures))
    return [str(x264() / "x264"), "--quiet", "--no-progress", "--preset=slow", "--threads=2", f"--input-res={width}x{height}", "-o", "-", str(folder / "frames.yuv")]


def ffmpeg_checkasm() -> Path:
    configure = (
        "./configure --arch=aarch64 --target-os=linux --cross-prefix=aarch64-linux-gnu- --disable-everything --disable-autodetect "
        "--disable-programs --disable-avformat --disable-avdevice --disable-stripping --optflags=-O1 "
        "--enable-decoder=aac,dca,h264,hevc,mpeg2video,opus,vc1,vorbis,vp8,vp9 --enable-encoder=mpeg4 --enable-filter=nlmeans"
    )
    return built_from_source("ffmpeg", f"{configure} && make -j$(nproc) tests/checkasm/checkasm") / "tests/checkasm/checkasm"


def dav1d_checkasm() -> Path:
    cross = "[binaries]\\nc = 'aarch64-linux-gnu-gcc'\\n[host_machine]\\nsystem = 'linux'\\ncpu_family = 'aarch64'\\ncpu = 'aarch64'\\nendian = 'little'\\n"
    setup = "meson setup build --cross-file cross --buildtype debugoptimized -Dbitdepths=8"
    return built_from_source("dav1d", f'printf "{cross}" >cross && {setup} && ninja -C build tests/checkasm') / "build/tests/checkasm"


def node() -> Path:
    packages = "nodejs libnode108 libbrotli1 libc-ares2 libicu72 libnghttp2-14 libssl3 libuv1 node-acorn node-cjs-module-lexer node-undici"
    return sysroot("node", f"{BASE} {packages}")


def languages() -> Path:
    """Python with its tests, Java, GCC's C compiler, Perl, ripgrep and xz."""
    python = "python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libpython3.11-testsuite libexpat1 libssl3 libffi8"
    compiler = "cpp-12 libisl23 libmpc3 libmpfr6 libgmp10"
    return sysroot("languages", f"{BASE} {python} openjdk-17-jre-headless {compiler} perl-base libcrypt1 ripgrep libpcre2-8-0 xz-utils liblzma5")
