# Writes abide.1 around the program's own help.
foreach(job run grade inspect)
  execute_process(COMMAND ${ABIDE} ${job} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  string(REPLACE "\\" "\\e" help "${help}")
  string(REPLACE "-" "\\-" help "${help}")
  string(REPLACE "\n" "\n\\&" ${job}_help "${help}")
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/../integration/abide.1.in abide.1 @ONLY)
