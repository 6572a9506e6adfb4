# What is installed, and the .deb and the .tar.gz that `cpack` makes of it.
add_custom_command(OUTPUT abide.1 DEPENDS abide cmake/ManPage.cmake integration/abide.1.in VERBATIM
  COMMAND ${CMAKE_COMMAND} -DABIDE=$<TARGET_FILE:abide> -DVERSION=${PROJECT_VERSION} -P ${PROJECT_SOURCE_DIR}/cmake/ManPage.cmake)
add_custom_target(man_page ALL DEPENDS abide.1)

install(TARGETS abide)
install(FILES ${PROJECT_BINARY_DIR}/abide.1 DESTINATION share/man/man1)
install(FILES integration/abide.bash DESTINATION share/bash-completion/completions RENAME abide)
install(FILES integration/aarch64-linux.cmake cmake/abide-check.cmake DESTINATION share/abide)
install(FILES integration/abide-aarch64.ini DESTINATION share/meson/cross)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/abide)
install(DIRECTORY docs examples DESTINATION share/doc/abide)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_FILE_NAME abide-${PROJECT_VERSION}-linux-x86_64)
set(CPACK_PACKAGE_CONTACT "The abide project" CACHE STRING "The .deb's maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "AArch64 emulator that checks the calling convention")
set(CPACK_PACKAGE_DESCRIPTION "Runs AArch64 Linux and macOS programs, verifies assembly routines and grades them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
# Linked programs run without any of these.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc-aarch64-linux-gnu, libc6-dev-arm64-cross, clang-19, lld-19")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++-aarch64-linux-gnu, gdb-multiarch, lldb-19, m4")
include(CPack)
