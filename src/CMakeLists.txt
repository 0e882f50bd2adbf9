# One static library for each folder, from every source below it.
function(kernelgate_library folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/(main\\.cpp|device/cuda/[^/]*|cli/templates/.*)$")
  if(NOT sources)
    add_library(kg_${folder} INTERFACE)
    target_link_libraries(kg_${folder} INTERFACE ${ARGN})
    return()
  endif()
  add_library(kg_${folder} STATIC ${sources})
  target_include_directories(kg_${folder} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  # Without fused multiply-adds, fills and verdicts are the same on every machine.
  target_compile_options(kg_${folder} PRIVATE -ffp-contract=off)
  target_link_libraries(kg_${folder} PUBLIC ${ARGN})
  # Most of the code to compile, and little of the time to run. Hot files are named below.
  set(header_owner base)
  if(NOT folder MATCHES "^(base|json|tensor|stats|model|ops|judge|device|worker)$")
    target_compile_options(kg_${folder} PRIVATE $<$<CONFIG:Release>:${KERNELGATE_COLD_FLAGS}>)
    set(header_owner suite) # newer compilers refuse a header precompiled at another level
  endif()
  if(folder STREQUAL header_owner)
    target_precompile_headers(kg_${folder} PRIVATE precompiled.hpp)
  else()
    target_precompile_headers(kg_${folder} REUSE_FROM kg_${header_owner})
  endif()
endfunction()

kernelgate_library(base ${kernelgate_fmt} utf8proc OpenSSL::Crypto Threads::Threads)
kernelgate_library(json kg_base nlohmann_json::nlohmann_json utfcpp)
kernelgate_library(tensor kg_json hwy::hwy)
kernelgate_library(stats kg_base)
kernelgate_library(model kg_tensor kg_stats)
kernelgate_library(ops kg_model Eigen3::Eigen)
kernelgate_library(suite kg_ops)
kernelgate_library(judge kg_ops)
kernelgate_library(device kg_model ${CMAKE_DL_LIBS})
kernelgate_library(worker kg_device libdw)
kernelgate_library(resolve kg_suite kg_worker ${kernelgate_spdlog} libelf)
kernelgate_library(exec kg_resolve kg_judge)
kernelgate_library(oracle kg_exec)
kernelgate_library(check kg_oracle)
kernelgate_library(timing kg_check)
kernelgate_library(report kg_judge)
kernelgate_library(compare kg_report)
kernelgate_library(render kg_compare)
kernelgate_library(commands kg_timing kg_report)
kernelgate_library(cli kg_commands kg_render)
include(base/embed.cmake)

string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
set_source_files_properties(commands/environment.cpp PROPERTIES COMPILE_DEFINITIONS
  "KERNELGATE_VERSION=\"${PROJECT_VERSION}\";KERNELGATE_COMPILER=\"${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}\";KERNELGATE_FLAGS=\"${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}\"")

add_executable(kernelgate cli/main.cpp)
target_link_libraries(kernelgate PRIVATE kg_cli CLI11::CLI11)
target_compile_definitions(kernelgate PRIVATE KERNELGATE_VERSION="${PROJECT_VERSION}")
# CLI11 takes long to optimise, but with none, the linker would give everyone this file's std::string.
target_compile_options(kernelgate PRIVATE -O1)
set_target_properties(kernelgate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The same worker as a program for shared libraries, and as a library for other languages.
add_executable(kernelgate-worker worker/main.cpp)
add_executable(kernelgate-stored worker/stored/main.cpp)
add_library(kernelgate_worker SHARED worker/host.h)
target_link_libraries(kernelgate-worker PRIVATE kg_worker)
target_link_libraries(kernelgate-stored PRIVATE kg_worker)
target_link_libraries(kernelgate_worker PRIVATE kg_worker)
target_link_options(kernelgate_worker PRIVATE LINKER:--undefined=kg_serve)
set_target_properties(kernelgate-worker kernelgate-stored kernelgate_worker PROPERTIES LINKER_LANGUAGE CXX
  RUNTIME_OUTPUT_DIRECTORY ${KERNELGATE_RESOURCES} LIBRARY_OUTPUT_DIRECTORY ${KERNELGATE_RESOURCES})
add_dependencies(kernelgate kernelgate-worker kernelgate-stored kernelgate_worker)

configure_file(abi/kernelgate/kernel.h ${KERNELGATE_RESOURCES}/include/kernelgate/kernel.h COPYONLY)

foreach(schema case.schema.json layout.schema.json report.schema.json)
  configure_file(../reports/${schema} ${KERNELGATE_RESOURCES}/schemas/${schema} COPYONLY)
endforeach()

# What `init` writes: one folder a language.
file(GLOB templates CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cli cli/templates/*/*.*)
foreach(template IN LISTS templates)
  configure_file(cli/${template} ${KERNELGATE_RESOURCES}/${template} COPYONLY)
endforeach()

# Their plain loops are written for the compiler to turn into vector code.
set_source_files_properties(tensor/convert.cpp tensor/fill.cpp ops/transport/loops.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-fno-trapping-math" SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(exec/arena.cpp commands/doctor/peaks.cpp
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
add_subdirectory(kernels)

if(CUDAToolkit_FOUND)
  add_subdirectory(device/cuda)
  add_subdirectory(kernels/cuda)
endif()

file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     python/*.py python/*.typed)
foreach(file IN LISTS python_files)
  configure_file(${file} ${KERNELGATE_RESOURCES}/${file} COPYONLY)
endforeach()
