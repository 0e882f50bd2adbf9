# Compiles the page's style and script and the built-in layouts into kg_report; see embedded.hpp.
file(GLOB_RECURSE embedded CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_LIST_DIR}
  ${CMAKE_CURRENT_LIST_DIR}/*.css ${CMAKE_CURRENT_LIST_DIR}/*.js ${CMAKE_CURRENT_LIST_DIR}/*.json)
set(entries "")
foreach(name IN LISTS embedded)
  file(READ ${CMAKE_CURRENT_LIST_DIR}/${name} text)
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/${name})
endforeach()
configure_file(${CMAKE_CURRENT_LIST_DIR}/embedded.cpp.in embedded.cpp @ONLY)
target_sources(kg_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
