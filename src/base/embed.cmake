# Compiles the page's style and script and the built-in layouts into kg_base; see embedded.hpp.
cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH root)
file(GLOB embedded CONFIGURE_DEPENDS RELATIVE ${root} ${root}/render/page/*.css
     ${root}/render/page/*.js ${root}/compare/results/layouts/*.json)
set(entries "")
foreach(name IN LISTS embedded)
  file(READ ${root}/${name} text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${root}/${name})
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/embedded.cpp.in embedded.cpp @ONLY)
target_sources(kg_base PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
