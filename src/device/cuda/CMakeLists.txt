# Compiled once and linked twice: here with the CUDA runtime, and in the tests with the simulator.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(kg_cuda_objects OBJECT ${sources})
target_include_directories(kg_cuda_objects PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(kg_cuda_objects SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(kg_cuda_objects PUBLIC ${kernelgate_fmt} Threads::Threads ${CMAKE_DL_LIBS})

add_library(device_cuda MODULE)
target_link_libraries(device_cuda PRIVATE kg_cuda_objects CUDA::cudart_static)
# A framework in the same process has a runtime of its own, and must not bind to this one.
target_link_options(device_cuda PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
set_target_properties(device_cuda PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${KERNELGATE_RESOURCES})
