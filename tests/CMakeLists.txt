file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE kg_commands kg_render GTest::gtest_main rapidcheck)
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(unit_tests PRIVATE KERNELGATE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# The code under test stays optimised; the tests themselves only need to compile fast.
target_compile_options(unit_tests PRIVATE -O0)
target_precompile_headers(unit_tests PRIVATE ../src/precompiled.hpp <gtest/gtest.h> <rapidcheck.h>)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)

add_executable(runner_specimens runner/specimens.cpp)
target_link_libraries(runner_specimens PRIVATE GTest::gtest_main)
target_compile_options(runner_specimens PRIVATE -O0)

# Lets Python hold the optimised tensor code against NumPy, ml_dtypes and PyTorch.
add_library(tensor_exports MODULE tensor/exports.cpp)
target_link_libraries(tensor_exports PRIVATE kg_tensor)

add_subdirectory(zoo)
if(CUDAToolkit_FOUND)
  add_subdirectory(cuda)
endif()
