# A project of its own, which scripts/fuzz builds with clang. Each target gets only what it needs.
cmake_minimum_required(VERSION 3.22)
project(kernelgate_fuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
cmake_path(SET src NORMALIZE ${PROJECT_SOURCE_DIR}/../../src)
include(${src}/../third_party/dependencies.cmake)

include_directories(${src})
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)
link_libraries(fmt::fmt nlohmann_json::nlohmann_json)

# The arguments are patterns for sources under src/.
function(fuzz_library name)
  list(TRANSFORM ARGN PREPEND ${src}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  if(name STREQUAL "text")
    target_precompile_headers(text PRIVATE ${src}/precompiled.hpp)
  else()
    target_precompile_headers(${name} REUSE_FROM text)
  endif()
endfunction()

function(fuzz_target name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

fuzz_library(text base/error.cpp base/files.cpp base/params.cpp base/text.cpp)
fuzz_library(json_text base/json_*.cpp)
fuzz_library(arithmetic suite/arithmetic.cpp suite/expression.cpp)
fuzz_library(headers tensor/dtype.cpp tensor/layout.cpp tensor/npy.cpp tensor/safetensors.cpp)
fuzz_library(suite base/finding.cpp base/parallel.cpp base/sha256.cpp tensor/*.cpp ops/*.cpp
             suite/*.cpp)
target_link_libraries(suite PUBLIC Eigen3::Eigen hwy::hwy OpenSSL::Crypto Threads::Threads)
fuzz_library(kg_report base/finding.cpp base/sha256.cpp tensor/dtype.cpp stats/*.cpp report/*.cpp)
target_link_libraries(kg_report PUBLIC OpenSSL::Crypto)
include(${src}/report/embed.cmake)
fuzz_library(protocol base/finding.cpp worker/channel.cpp worker/messages.cpp)

fuzz_target(expression arithmetic text)
fuzz_target(json json_text text)
fuzz_target(worker_protocol protocol text)
fuzz_target(npy headers text)
fuzz_target(safetensors headers json_text text)
fuzz_target(case_file suite json_text text)
fuzz_target(layout kg_report json_text text)
