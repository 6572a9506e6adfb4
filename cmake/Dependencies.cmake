# scripts/setup puts Unicorn and Capstone here when the system's are too old.
list(APPEND CMAKE_PREFIX_PATH ${PROJECT_SOURCE_DIR}/.deps/engine)

# Defines the target abide_<name>, preferring the static library.
function(abide_find_library name header)
  string(TOUPPER ${name} prefix)
  find_path(${prefix}_INCLUDE_DIR ${header})
  find_library(${prefix}_LIBRARY NAMES lib${name}.a ${name} NAMES_PER_DIR)
  if(NOT ${prefix}_INCLUDE_DIR OR NOT ${prefix}_LIBRARY)
    message(FATAL_ERROR "lib${name} was not found. Run scripts/setup, or see docs/building.md.")
  endif()
  add_library(abide_${name} INTERFACE)
  target_include_directories(abide_${name} SYSTEM INTERFACE ${${prefix}_INCLUDE_DIR})
  target_link_libraries(abide_${name} INTERFACE ${${prefix}_LIBRARY} ${ARGN})
endfunction()

# Reads the version from the macros <macro>_MAJOR, _MINOR and _PATCH or _EXTRA of a header.
function(abide_require_version name header macro minimum)
  string(TOUPPER ${name} prefix)
  set(path ${${prefix}_INCLUDE_DIR}/${header})
  file(STRINGS ${path} lines REGEX "^#define ${macro}_(MAJOR|MINOR|PATCH) +[0-9]+")
  list(TRANSFORM lines REPLACE "^.* " "")
  list(JOIN lines "." version)
  if(version VERSION_LESS minimum)
    unset(${prefix}_INCLUDE_DIR CACHE)
    unset(${prefix}_LIBRARY CACHE)
    message(FATAL_ERROR "${path} is version ${version}; abide needs ${minimum} or later. Run scripts/setup.")
  endif()
endfunction()

abide_find_library(unicorn unicorn/unicorn.h pthread m)
abide_require_version(unicorn unicorn/unicorn.h UC_API 2.1.2)
# A linker can turn the calls within conda-forge's libunicorn.a into direct ones. Debian 12's GNU ld also turns a `push` into a
# `call`, and the first slow 64-bit load then recurses until the stack ends.
find_program(LLD_PROGRAM ld.lld PATHS /usr/lib/llvm-19/bin)
if(LLD_PROGRAM)
  cmake_path(GET LLD_PROGRAM PARENT_PATH lld_folder)
  target_link_options(abide_unicorn INTERFACE -B${lld_folder} -fuse-ld=lld)
else()
  target_link_options(abide_unicorn INTERFACE LINKER:--no-relax)
endif()
if(NOT UNICORN_LIBRARY MATCHES "\\.a$")
  set(shared ${UNICORN_LIBRARY})
  unset(UNICORN_LIBRARY CACHE)
  message(FATAL_ERROR "${shared} is a shared library. abide corrects some of Unicorn's instructions as it links, and needs libunicorn.a.")
endif()
# See emulator/engine/unicorn/corrections.hpp.
foreach(name cpu_ldl_code_aarch64 helper_vfp_toshh_aarch64 helper_fjcvtzs_aarch64 helper_gvec_fcmlah_idx_aarch64)
  target_link_options(abide_unicorn INTERFACE LINKER:--wrap=${name} LINKER:--undefined=__wrap_${name})
endforeach()

abide_find_library(capstone capstone/capstone.h)
abide_require_version(capstone capstone/capstone.h CS_API 5.0)

abide_find_library(pugixml pugixml.hpp)
abide_find_library(z zlib.h)
abide_find_library(bz2 bzlib.h)
abide_find_library(lzma lzma.h)
abide_find_library(zstd zstd.h)
abide_find_library(nettle nettle/base64.h)
abide_find_library(archive archive.h abide_z abide_bz2 abide_lzma abide_zstd abide_nettle)
# The static library names every format that it can write, and some need libxml2.
target_link_options(abide_archive INTERFACE LINKER:--gc-sections)
abide_find_library(re2 re2/re2.h pthread)
abide_find_library(csv csv.h)
abide_find_library(yaml-cpp yaml-cpp/yaml.h)
abide_find_library(elf libelf.h abide_z)
abide_find_library(dw elfutils/libdw.h abide_elf)

# Only fmt's headers are used, since Debian has no static library: see support/format.hpp.
find_path(FMT_INCLUDE_DIR fmt/core.h REQUIRED)
add_library(abide_fmt INTERFACE)
target_include_directories(abide_fmt SYSTEM INTERFACE ${FMT_INCLUDE_DIR})

find_path(XBYAK_INCLUDE_DIR xbyak/xbyak.h REQUIRED)
find_path(ROBIN_MAP_INCLUDE_DIR tsl/robin_map.h REQUIRED)
add_library(abide_xbyak INTERFACE)
target_include_directories(abide_xbyak SYSTEM INTERFACE ${XBYAK_INCLUDE_DIR} ${ROBIN_MAP_INCLUDE_DIR})

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED) # Used as headers only, like fmt.
