find_package(doctest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS helpers/*.cpp abi_checks/*.cpp emulator/*.cpp loader/*.cpp harness/*.cpp report/*.cpp cli/*.cpp)
add_executable(abide_tests ${sources})
add_dependencies(abide_tests abide)
target_include_directories(abide_tests PRIVATE .)
target_link_libraries(abide_tests PRIVATE cli doctest::doctest nlohmann_json::nlohmann_json abide_pugixml)
target_compile_definitions(abide_tests PRIVATE
  ABIDE_PROGRAM="$<TARGET_FILE:abide>" ABIDE_ROOT="${PROJECT_SOURCE_DIR}" DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_precompile_headers(abide_tests PRIVATE helpers/workspace.hpp)
# Optimising the tests would take longer than running them.
target_compile_options(abide_tests PRIVATE -O0)
set_source_files_properties(helpers/main.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*fuzzer")
  add_executable(abide_fuzz fuzz/main.cpp fuzz/targets.cpp)
  target_link_options(abide_fuzz PRIVATE -fsanitize=fuzzer)
  target_compile_definitions(abide_tests PRIVATE ABIDE_SANITIZED)
else()
  add_library(abide_fuzz OBJECT EXCLUDE_FROM_ALL fuzz/main.cpp fuzz/targets.cpp) # For the lint.
endif()
target_include_directories(abide_fuzz PRIVATE .)
target_link_libraries(abide_fuzz PRIVATE harness)
target_compile_definitions(abide_fuzz PRIVATE ABIDE_ROOT="${PROJECT_SOURCE_DIR}")

# One CTest test for each file, so that they run side by side.
foreach(source IN LISTS sources)
  file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR} ${source})
  if(name MATCHES "^(.*)_test\\.cpp$")
    add_test(NAME ${CMAKE_MATCH_1} COMMAND abide_tests --source-file=*/${name})
    set_tests_properties(${CMAKE_MATCH_1} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 " TIMEOUT 600)
  endif()
endforeach()

foreach(campaign stand-in false-alarms misses wild-calls real-programs verify-libraries static-misses check-libraries)
  add_test(NAME ${campaign} COMMAND ${PROJECT_SOURCE_DIR}/scripts/${campaign} --quick --abide $<TARGET_FILE:abide>)
  set_tests_properties(${campaign} PROPERTIES RESOURCE_LOCK torture_sources)
endforeach()
# Selenium is a package of the system's own Python.
add_test(NAME report/pages COMMAND /usr/bin/python3 ${CMAKE_CURRENT_SOURCE_DIR}/report/pages_test.py $<TARGET_FILE:abide>)
add_test(NAME packages COMMAND ${PROJECT_SOURCE_DIR}/scripts/try-packages ${PROJECT_BINARY_DIR})
