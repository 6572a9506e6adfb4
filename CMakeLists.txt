cmake_minimum_required(VERSION 3.22)
project(abide VERSION 0.1.0 LANGUAGES C CXX)

option(ABIDE_TESTS "Build the tests" ON)
option(ABIDE_WERROR "Treat warnings in abide's source as errors" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "abide runs on x86-64 Linux only.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # By default GCC fills and copies a structure with `rep`, and joins neighbouring fields into one vector. A load soon
  # after either has to wait for the stores, which makes decoding and checking an instruction much slower.
  set(by_size vector_loop:512:noalign,libcall:-1:noalign)
  string(APPEND CMAKE_CXX_FLAGS_RELEASE " -mmemset-strategy=${by_size} -mmemcpy-strategy=${by_size} -fno-tree-slp-vectorize")
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# Ninja starts the layers in this order. The slowest units come first, so that the cores finish together.
abide_layer(support PUBLIC abide_fmt)
abide_layer(cli PUBLIC report PRIVATE CLI11::CLI11)
abide_layer(report PUBLIC harness PRIVATE nlohmann_json::nlohmann_json abide_pugixml abide_nettle)
abide_layer(harness PUBLIC abi_checks PRIVATE nlohmann_json::nlohmann_json abide_archive abide_re2 abide_csv abide_yaml-cpp)
abide_layer(abi_checks PUBLIC emulator)
abide_layer(loader PUBLIC support PRIVATE abide_dw)
# Unicorn has a crc32 of its own, so it must come before the loader's zlib.
abide_layer(emulator PRIVATE abide_unicorn abide_capstone nlohmann_json::nlohmann_json PUBLIC loader abide_xbyak)

abide_join_folders(harness harness check inspect instruments library replay)
abide_join_folders(abi_checks tracking code placement state rules values go stack inline dynamic)
abide_join_folders(abi_checks abi_checks analysis stories static)
abide_join_folders(loader loader elf macho view unwind)
abide_join_folders(emulator a64 a64/table a64/dependencies)
abide_join_folders(emulator emulator memory os linux systems)

target_include_directories(harness SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
include(cmake/PageFiles.cmake)
set_source_files_properties(cli/version.cpp PROPERTIES COMPILE_DEFINITIONS ABIDE_VERSION="${PROJECT_VERSION}")

add_executable(abide cli/main.cpp)
target_link_libraries(abide PRIVATE cli abide_warnings)
# One file to copy into an autograder image. It also starts faster, and ignores an LD_PRELOAD meant for the guest.
if(CAPSTONE_LIBRARY MATCHES "\\.a$" AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(abide PRIVATE -static)
endif()
include(cmake/Packages.cmake)

if(ABIDE_TESTS)
  enable_testing()
  add_subdirectory(testcases)
endif()
