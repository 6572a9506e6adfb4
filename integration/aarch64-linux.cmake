# A CMake toolchain file: builds for AArch64 Linux, and runs tests and try_run programs under abide.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

foreach(pair IN ITEMS "C;gcc" "CXX;g++")
  list(GET pair 0 language)
  list(GET pair 1 compiler)
  if(NOT CMAKE_${language}_COMPILER)
    set(CMAKE_${language}_COMPILER aarch64-linux-gnu-${compiler})
  endif()
endforeach()

find_program(ABIDE_PROGRAM abide HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" "${CMAKE_CURRENT_LIST_DIR}/../build"
             NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(CMAKE_CROSSCOMPILING_EMULATOR "${ABIDE_PROGRAM}")

if(NOT CMAKE_FIND_ROOT_PATH)
  set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
endif()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
