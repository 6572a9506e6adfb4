"""Debian's arm64 libraries on which `abide check` is tried."""

from pathlib import Path

from debian import sysroot

WITH_ASSEMBLY = """libc6 libc6-dev musl musl-dev libssl3 libssl-dev libgcrypt20 libgcrypt20-dev libnettle8 libhogweed6 nettle-dev libgmp10 libgmp-dev
libgnutls30 libsodium23 libx264-164 libx264-dev libx265-199 libx265-dev libdav1d6 libavcodec59 libavcodec-dev libavutil57 libavutil-dev libswscale6
libswscale-dev libswresample4 libswresample-dev libavfilter8 libvpx7 libaom3 libjpeg62-turbo libjpeg62-turbo-dev libpixman-1-0 libpixman-1-dev
libopenblas0-serial libffi8 libffi-dev libunwind8 libunwind-dev libunwind-14 libgcc-s1 libmpg123-0 libopenh264-7 libisal2 libisal-dev libnss3
libmbedcrypto7 libwolfssl35 libbotan-2-19 libcrypto++8 libboost-context1.74.0 libluajit-5.1-2 librav1e0 libblis4-serial libtsan2 libasan8 libitm1"""
COMPILED = """libstdc++6 libc++1-14 libc++abi1-14 libgfortran5 libgomp1 libatomic1 libobjc4 libgnat-12 libstd-rust-1.63 librsvg2-2 libgphobos3
zlib1g libbz2-1.0 liblzma5 libzstd1 liblz4-1 libbrotli1 libsnappy1v5 libxxhash0 libarchive13 libsqlite3-0 libdb5.3 liblmdb0 libleveldb1d libpq5
libmariadb3 libpython3.11 libperl5.36 libruby3.1 liblua5.4-0 libtcl8.6 libtk8.6 guile-3.0-libs libgc1 libglib2.0-0 libgtk-3-0 libcairo2
libpango-1.0-0 libharfbuzz0b libfreetype6 libfontconfig1 libpng16-16 libtiff6 libwebp7 libopenjp2-7 libgif7 liblcms2-2 libjxl0.7 libheif1 libde265-0
libopus0 libvorbis0a libflac12 libmp3lame0 libsndfile1 libspeex1 libtheora0 libavformat59 libsdl2-2.0-0 libasound2 libpulse0 libicu72 libxml2
libxslt1.1 libexpat1 libyaml-0-2 libjansson4 libjson-c5 libpcre2-8-0 libonig5 libre2-9 libprotobuf32 libcurl4 libssh2-1 libnghttp2-14 libevent-2.1-7
libuv1 libzmq5 libkrb5-3 libldap-2.5-0 libsystemd0 libdbus-1-3 libselinux1 libmount1 libelf1 libdw1 libbinutils libcapstone4 libncursesw6 libreadline8
libgit2-1.5 libgsl27 libfftw3-double3 liblapack3 libmpfr6 libisl23 libhdf5-103-1 libqt5core5a libqt5gui5 libqt5network5 libpoppler126 libx11-6 libxcb1
libjemalloc2 libtbb12 libfmt9 libboost-regex1.74.0 libboost-filesystem1.74.0 libapr1 libgstreamer1.0-0 libusb-1.0-0 libpcap0.8 libz3-4"""
SAMPLE = "libx264-164 libx264-dev libnettle8 libffi8 libffi-dev libgcc-s1 libc++1-14 liblua5.4-0 libsqlite3-0 libjpeg62-turbo-dev"


# The errors that were read and found to be true, by library and rule. docs/trust.md says what they are.
TRUE_ERRORS = {
    ("ld-linux-aarch64", "unwind-info"): 1,
    ("libavcodec", "callee-saved-fpr"): 2,
    ("libc", "callee-saved-gpr"): 2,
    ("libc", "return-address"): 2,
    ("libc", "unwind-info"): 1,
    ("libpixman-1", "below-sp-read"): 6,
    ("libpixman-1", "below-sp-write"): 6,
    ("librav1e", "unwind-info"): 2,
    ("libunwind", "sp-restored"): 2,
    ("libunwind-aarch64", "sp-restored"): 2,
}


def libraries(is_sample: bool) -> list[Path]:
    """Shared libraries and archives. glibc's converters and other plug-ins, which are small and alike, are left out."""
    folder = sysroot("library-sample", SAMPLE) if is_sample else sysroot("libraries", " ".join(f"{WITH_ASSEMBLY} {COMPILED}".split()))
    found = (each for pattern in ("lib*.so*", "lib*.a", "ld-*.so*") for each in folder.rglob(pattern))
    files = (each for each in found if each.is_file() and not each.is_symlink() and each.parent.name != "gconv")
    return sorted(each for each in files if each.stat().st_size > 4096 and each.open("rb").read(4) in (b"\x7fELF", b"!<ar"))
