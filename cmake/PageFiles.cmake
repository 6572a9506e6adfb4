# Embeds the scripts, styles and markup in report/pages as strings: class.js becomes page_files::class_js.
file(GLOB page_files CONFIGURE_DEPENDS report/pages/*.css report/pages/*.js report/pages/*.html)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
set(definitions "")
foreach(path IN LISTS page_files)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} name)
  file(READ ${path} contents)
  string(APPEND definitions "constexpr const char* ${name} = R\"page_file(${contents})page_file\";\n")
endforeach()
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/page_files.hpp @ONLY
  CONTENT "#pragma once\nnamespace abide::page_files {\n@definitions@}\n")
target_include_directories(report SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
