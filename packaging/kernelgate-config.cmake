# find_package(kernelgate) gives:
#   kernelgate::header      for a kernel to link: it only adds the folder of kernelgate/kernel.h
#   kernelgate::command     the program
#   kernelgate_add_test     registers case files with CTest
if(CMAKE_VERSION VERSION_LESS 3.12)
  set(kernelgate_FOUND FALSE)
  set(kernelgate_NOT_FOUND_MESSAGE "kernelgate needs CMake 3.12 or later")
  return()
endif()
cmake_policy(VERSION 3.12...3.25)

if(NOT TARGET kernelgate::header)
  get_filename_component(_kernelgate_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_kernelgate_resources "${_kernelgate_here}/.." ABSOLUTE)
  get_filename_component(_kernelgate_command "${_kernelgate_here}/../../../bin/kernelgate" ABSOLUTE)
  if(NOT EXISTS "${_kernelgate_command}") # a build tree
    get_filename_component(_kernelgate_command "${_kernelgate_here}/../../../kernelgate" ABSOLUTE)
  endif()

  add_library(kernelgate::header INTERFACE IMPORTED)
  set_target_properties(kernelgate::header PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_kernelgate_resources}/include")
  add_executable(kernelgate::command IMPORTED)
  set_target_properties(kernelgate::command PROPERTIES IMPORTED_LOCATION "${_kernelgate_command}")
  unset(_kernelgate_here)
  unset(_kernelgate_resources)
  unset(_kernelgate_command)
endif()

# kernelgate_add_test(NAME name CASES file... [CANDIDATE kernel] [ORIGINAL kernel]
#                     [SKIP_INCOMPLETE] [OPTIONS option...])
# A kernel may be TARGET:SYMBOL, for a shared library of this project.
function(kernelgate_add_test)
  cmake_parse_arguments(PARSE_ARGV 0 arg "SKIP_INCOMPLETE" "NAME;CANDIDATE;ORIGINAL" "CASES;OPTIONS")
  if(NOT arg_NAME OR NOT arg_CASES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kernelgate_add_test: expected NAME name CASES file... but got: ${ARGV}")
  endif()
  set(kernels "")
  set(candidate_target "")
  foreach(side CANDIDATE ORIGINAL)
    set(kernel "${arg_${side}}")
    if(kernel MATCHES "^(.+):([^:]+)$")
      if(TARGET "${CMAKE_MATCH_1}" AND NOT CMAKE_MATCH_1 STREQUAL "builtin")
        if(side STREQUAL "CANDIDATE")
          set(candidate_target "${CMAKE_MATCH_1}")
        endif()
        set(kernel "$<TARGET_FILE:${CMAKE_MATCH_1}>:${CMAKE_MATCH_2}")
      endif()
    endif()
    if(kernel)
      string(TOLOWER "--${side}" option)
      list(APPEND kernels ${option} "${kernel}")
    endif()
  endforeach()

  # The test fails, and not the configuring, which the rest of the project needs.
  if(candidate_target AND ";${arg_OPTIONS};" MATCHES ";--base[;=]")
    string(CONCAT refusal "kernelgate_add_test: --base cannot be used with the target ${candidate_target}, "
      "which is built from the work tree alone. Name its source file as the candidate, or give the kernel a build command.")
    add_test(NAME "${arg_NAME}" COMMAND sh -c "echo \"$0\" >&2 && exit 2" "${refusal}")
    set_tests_properties("${arg_NAME}" PROPERTIES LABELS kernelgate)
    return()
  endif()

  add_test(NAME "${arg_NAME}" WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMAND kernelgate::command gate ${arg_CASES} ${kernels}
            --output "${CMAKE_CURRENT_BINARY_DIR}/kernelgate/${arg_NAME}.json" ${arg_OPTIONS})
  set_tests_properties("${arg_NAME}" PROPERTIES LABELS kernelgate)
  if(NOT "--no-timing" IN_LIST arg_OPTIONS) # other tests would disturb the timing
    set_tests_properties("${arg_NAME}" PROPERTIES RUN_SERIAL ON)
  endif()
  if(arg_SKIP_INCOMPLETE)
    set_tests_properties("${arg_NAME}" PROPERTIES SKIP_RETURN_CODE 3)
  endif()
endfunction()
