# The shipped CPU kernels: an ordinary plug-in, in which `builtin:NAME` is the symbol NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp fast/*.cpp support/*.cpp)
add_library(builtins MODULE ${sources})
target_include_directories(builtins PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/abi)
target_link_libraries(builtins PRIVATE hwy::hwy Threads::Threads)
# The plain kernels rely on the compiler's vectoriser, and round alike on every machine.
target_compile_options(builtins PRIVATE -O3 -ffp-contract=off -fno-trapping-math)
set_target_properties(builtins PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${KERNELGATE_RESOURCES})
add_dependencies(kernelgate builtins)
