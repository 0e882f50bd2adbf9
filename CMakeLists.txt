cmake_minimum_required(VERSION 3.22)
project(kernelgate VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Says whether a rewritten compute kernel is still right, and faster")

option(KERNELGATE_TESTS "Build the tests and benchmarks" OFF)
option(KERNELGATE_CUDA "Build the CUDA back end and kernels if a toolkit is found" ON)
option(KERNELGATE_BUNDLE "Install private copies of the fmt, spdlog and Highway libraries" ON)
option(KERNELGATE_PORTABLE "Need nothing from the system but its C and C++ libraries" OFF)
set(KERNELGATE_COLD_FLAGS -O1 CACHE STRING "How a release optimises code that is not hot")
# They make a first build faster, but would keep a cache such as ccache from sharing objects.
if(CMAKE_CXX_COMPILER_LAUNCHER)
  option(CMAKE_DISABLE_PRECOMPILE_HEADERS "Do not precompile headers" ON)
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
# A worker then loads only the libraries that it uses.
add_link_options(LINKER:--as-needed)
if(KERNELGATE_PORTABLE)
  # C++20 needs a newer libstdc++ than an old system has. Ours is hidden, so kernels get the system's.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,libstdc++.a LINKER:--gc-sections)
  add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
endif()

# The build tree mirrors an installation, so the command finds its parts the same way in both.
set(KERNELGATE_RESOURCES ${PROJECT_BINARY_DIR}/lib/kernelgate)

include(third_party/dependencies.cmake)
add_subdirectory(src)
include(packaging/install.cmake)

if(KERNELGATE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# The last rule. After it CMake would write install_manifest.txt, in a build tree that may be
# read-only or another user's.
install(CODE "return()")
