add_library(abide_warnings INTERFACE)
target_compile_options(abide_warnings INTERFACE
  -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wold-style-cast -Wnon-virtual-dtor
  -Woverloaded-virtual -Wimplicit-fallthrough -Wformat=2 -Wno-missing-field-initializers
  $<$<BOOL:${ABIDE_WERROR}>:-Werror>)

# Makes a library of one source folder; the other arguments go to target_link_libraries.
# The folder is reached through a link in a directory of its own, so `#include "emulator/guest.hpp"` compiles only
# in the layers that link emulator.
function(abide_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  # Each sub-folder is compiled as one unit, so that its headers are read once. The lint makes one of the whole layer.
  if(NOT CMAKE_UNITY_BUILD AND NOT name STREQUAL "support")
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    foreach(source IN LISTS sources)
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(GET folder FILENAME group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endif()
  set(headers ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${name} ${headers}/${name} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${headers})
  target_link_libraries(${name} PRIVATE abide_warnings ${ARGN})
  if(name STREQUAL "support")
    target_precompile_headers(support PRIVATE
      <algorithm> <array> <deque> <filesystem> <functional> <map> <memory> <optional> <set> <span> <string>
      <unordered_map> <unordered_set> <variant> <vector>)
  else()
    target_precompile_headers(${name} REUSE_FROM support)
  endif()
endfunction()

# Puts some sub-folders of a layer into the unit named `group`. The templates that they share are then compiled once.
function(abide_join_folders layer group)
  foreach(folder IN LISTS ARGN)
    file(GLOB sources ${layer}/${folder}/*.cpp)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
