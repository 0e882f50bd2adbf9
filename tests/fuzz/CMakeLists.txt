# A project of its own, which scripts/fuzz builds with clang. Each target gets only what it needs.
cmake_minimum_required(VERSION 3.22)
project(kernelgate_fuzz LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
cmake_path(SET src NORMALIZE ${PROJECT_SOURCE_DIR}/../../src)
include(${src}/../third_party/dependencies.cmake)

include_directories(${src})
add_compile_options(-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
add_link_options(-fsanitize=fuzzer,address,undefined)
link_libraries(fmt::fmt nlohmann_json::nlohmann_json utfcpp utf8proc)

# The arguments are patterns for sources under src/.
function(fuzz_library name)
  list(TRANSFORM ARGN PREPEND ${src}/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
  if(name STREQUAL "kg_base")
    target_precompile_headers(kg_base PRIVATE ${src}/precompiled.hpp)
  else()
    target_precompile_headers(${name} REUSE_FROM kg_base)
  endif()
endfunction()

function(fuzz_target name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

fuzz_library(kg_base base/error.cpp base/files.cpp base/params.cpp base/safe_text.cpp
             base/secrets.cpp base/sha256.cpp base/text.cpp model/finding.cpp)
target_link_libraries(kg_base PUBLIC OpenSSL::Crypto)
include(${src}/base/embed.cmake)
fuzz_library(json_text json/*.cpp)
fuzz_library(arithmetic suite/arithmetic.cpp suite/expression.cpp)
fuzz_library(headers tensor/dtype.cpp tensor/layout.cpp tensor/npy.cpp tensor/safetensors.cpp)
fuzz_library(suite base/parallel.cpp tensor/*.cpp model/op.cpp model/problem.cpp ops/*.cpp
             suite/*.cpp)
target_link_libraries(suite PUBLIC Eigen3::Eigen hwy::hwy Threads::Threads)
fuzz_library(reports tensor/dtype.cpp stats/*.cpp model/evidence.cpp judge/policy.cpp report/*.cpp
             compare/*.cpp render/*.cpp)
fuzz_library(protocol worker/channel.cpp worker/messages.cpp)

fuzz_target(expression arithmetic kg_base)
fuzz_target(json json_text kg_base)
fuzz_target(worker_protocol protocol kg_base)
fuzz_target(npy headers kg_base)
fuzz_target(safetensors headers json_text kg_base)
fuzz_target(case_file suite json_text kg_base)
fuzz_target(layout reports json_text kg_base)
fuzz_target(triton_csv reports json_text kg_base)
