# Views, conversions and threads, for kernels to build on.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(builtins_support STATIC ${support_sources})
target_include_directories(builtins_support PUBLIC ${PROJECT_SOURCE_DIR}/src
                                                   ${PROJECT_SOURCE_DIR}/src/abi)
target_link_libraries(builtins_support PUBLIC Threads::Threads)

# The shipped CPU kernels: an ordinary plug-in, in which `builtin:NAME` is the symbol NAME.
file(GLOB sources CONFIGURE_DEPENDS *.cpp fast/*.cpp transport/*.cpp)
add_library(builtins MODULE ${sources})
target_link_libraries(builtins PRIVATE builtins_support hwy::hwy)
set_target_properties(builtins PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${KERNELGATE_RESOURCES})
add_dependencies(kernelgate builtins)

# The plain kernels rely on the compiler's vectoriser, and round alike on every machine.
foreach(target builtins_support builtins)
  target_compile_options(${target} PRIVATE -O3 -ffp-contract=off -fno-trapping-math)
endforeach()
