set(KERNELGATE_CUDA_ARCHITECTURES "80;90" CACHE STRING
  "Architectures of the shipped CUDA kernels; newer cards compile the last one's PTX")

# A kernel library from one .cu file. CMake's own CUDA language cannot do this for two compilers in
# one build, and the tests use a second.
function(kernelgate_cuda_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NVCC;SOURCE;OUTPUT" "FLAGS;DEPENDS")
  set(depfile ${CMAKE_CURRENT_BINARY_DIR}/${target}.d)
  add_custom_command(OUTPUT ${arg_OUTPUT}
    COMMAND ${arg_NVCC} -std=c++17 -O2 -shared -Xcompiler=-fPIC,-fvisibility=hidden ${arg_FLAGS}
      -I${PROJECT_SOURCE_DIR}/src/abi -MD -MF ${depfile} ${arg_SOURCE} -o ${arg_OUTPUT} -ldl
    DEPENDS ${arg_SOURCE} ${arg_DEPENDS} DEPFILE ${depfile} VERBATIM)
  add_custom_target(${target} ALL DEPENDS ${arg_OUTPUT})
endfunction()

foreach(architecture IN LISTS KERNELGATE_CUDA_ARCHITECTURES)
  list(APPEND flags -gencode=arch=compute_${architecture},code=sm_${architecture})
endforeach()
list(GET KERNELGATE_CUDA_ARCHITECTURES -1 newest)
list(APPEND flags -gencode=arch=compute_${newest},code=compute_${newest})
# Where matmul_cublas looks for cuBLAS, after LD_LIBRARY_PATH.
set(cublas_folder ${CUDAToolkit_LIBRARY_DIR})
if(KERNELGATE_PORTABLE)
  set(cublas_folder /usr/local/cuda/lib64)
  list(APPEND flags -ccbin=${CMAKE_CXX_COMPILER} -Xcompiler=-static-libstdc++
       -Xlinker=--exclude-libs,ALL)
endif()
list(APPEND flags -Xlinker=--enable-new-dtags,-rpath,${cublas_folder})
if(KERNELGATE_TESTS)
  list(APPEND flags -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()

kernelgate_cuda_library(builtins_cuda NVCC ${CUDAToolkit_NVCC_EXECUTABLE} FLAGS ${flags}
  SOURCE ${CMAKE_CURRENT_SOURCE_DIR}/builtins.cu OUTPUT ${KERNELGATE_RESOURCES}/builtins_cuda.so)
