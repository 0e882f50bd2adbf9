# The simulator, and the back end and shipped kernels built against it. None of it is installed.
set(folder ${PROJECT_BINARY_DIR}/simulator)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${folder})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${folder})
set(CMAKE_CXX_VISIBILITY_PRESET default)
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})
# Unlike a run path, this comes before LD_LIBRARY_PATH, where NVIDIA's own libraries may be.
add_link_options(LINKER:--disable-new-dtags)

add_library(cuda_simulator SHARED simulator/calls.cpp simulator/card.cpp simulator/memory.cpp
  simulator/operations.cpp simulator/streams.cpp simulator/threads.cpp simulator/work.cpp)
target_compile_options(cuda_simulator PRIVATE -O1 -fno-semantic-interposition)
# With versions on its symbols, a real runtime that a framework has loaded cannot take their place.
target_link_options(cuda_simulator PRIVATE -fuse-ld=bfd LINKER:--default-symver)

add_library(simulated_nvml MODULE simulator/nvml.cpp)
target_link_libraries(simulated_nvml PRIVATE cuda_simulator)
set_target_properties(simulated_nvml PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX .so.1)

# In a folder of its own, so that only the tests that ask for it find it.
add_library(simulated_driver MODULE simulator/driver.cpp)
target_link_libraries(simulated_driver PRIVATE cuda_simulator)
set_target_properties(simulated_driver PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY ${folder}/driver)

find_file(CUBLAS_HEADER cublas_api.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
if(CUBLAS_HEADER)
  add_library(simulated_cublas MODULE simulator/cublas.cpp)
  target_link_libraries(simulated_cublas PRIVATE cuda_simulator)
  set_target_properties(simulated_cublas PROPERTIES
    OUTPUT_NAME cublas SUFFIX .so.${CUDAToolkit_VERSION_MAJOR})
endif()

add_library(simulated_device MODULE)
target_link_libraries(simulated_device PRIVATE kg_cuda_objects cuda_simulator)
set_target_properties(simulated_device PROPERTIES PREFIX "" OUTPUT_NAME device_cuda)

list(GET CUDAToolkit_INCLUDE_DIRS 0 toolkit_include)
set(stand_in ${CMAKE_CURRENT_SOURCE_DIR}/simulator/stand_in_nvcc.py)
configure_file(simulator/nvcc.in ${folder}/nvcc @ONLY)
kernelgate_cuda_library(simulated_builtins NVCC ${folder}/nvcc
  SOURCE ${PROJECT_SOURCE_DIR}/src/kernels/cuda/builtins.cu OUTPUT ${folder}/builtins_cuda.so
  DEPENDS cuda_simulator ${stand_in})
kernelgate_cuda_library(simulated_faulty_kernels NVCC ${folder}/nvcc
  SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/kernels/faulty.cu OUTPUT ${folder}/faulty.so
  DEPENDS cuda_simulator ${stand_in})

# A program of its own, so that it can be run against back ends with a line taken out.
add_executable(back_end_checks back_end_checks.cpp)
target_include_directories(back_end_checks PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(back_end_checks PRIVATE -O0)
target_link_libraries(back_end_checks PRIVATE cuda_simulator GTest::gtest_main ${CMAKE_DL_LIBS})

# For scripts/gpu-check, on a real card. Any card compiles the PTX for itself.
list(GET KERNELGATE_CUDA_ARCHITECTURES 0 oldest)
kernelgate_cuda_library(faulty_cuda NVCC ${CUDAToolkit_NVCC_EXECUTABLE} FLAGS -arch=sm_${oldest}
  SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/kernels/faulty.cu OUTPUT ${PROJECT_BINARY_DIR}/faulty_cuda.so)
