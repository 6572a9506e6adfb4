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
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

abide_layer(support PUBLIC abide_fmt)
abide_layer(loader PUBLIC support PRIVATE abide_dw)
abide_join_folders(loader loader/elf loader/macho loader/view loader/unwind)
# Unicorn has a crc32 of its own, so it must come before the loader's zlib.
abide_layer(emulator PRIVATE abide_unicorn abide_capstone nlohmann_json::nlohmann_json PUBLIC loader abide_xbyak)
abide_layer(abi_checks PUBLIC emulator)
# Each instruction that is checked in C++ passes through all of these, so they gain from inlining into each other.
abide_join_folders(tracking abi_checks/state abi_checks/rules abi_checks/values abi_checks/go abi_checks/stack abi_checks/inline)
abide_layer(harness PUBLIC abi_checks PRIVATE nlohmann_json::nlohmann_json abide_archive abide_re2 abide_csv abide_yaml-cpp)
target_include_directories(harness SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
abide_layer(report PUBLIC harness PRIVATE nlohmann_json::nlohmann_json abide_pugixml abide_nettle)
include(cmake/PageFiles.cmake)
abide_layer(cli PUBLIC report PRIVATE CLI11::CLI11)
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
