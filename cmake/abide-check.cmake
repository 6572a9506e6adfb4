# abide_add_check(TARGET [OPTION...]) adds the test abide-check-TARGET, which runs `abide check` on the target's file.
# The target is a library of any kind, objects included, or an executable. The options go to abide.
find_program(ABIDE_PROGRAM abide HINTS "${CMAKE_CURRENT_LIST_DIR}/../../bin" "${CMAKE_CURRENT_LIST_DIR}/../build"
             NO_CMAKE_FIND_ROOT_PATH REQUIRED)

function(abide_add_check target)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "OBJECT_LIBRARY")
    set(files $<TARGET_OBJECTS:${target}>)
  else()
    set(files $<TARGET_FILE:${target}>)
  endif()
  add_test(NAME abide-check-${target} COMMAND "${ABIDE_PROGRAM}" check ${ARGN} "${files}" COMMAND_EXPAND_LISTS
           WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()
