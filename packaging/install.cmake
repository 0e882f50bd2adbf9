# What is installed, and the packages made of it. The layout is the same under every prefix, and
# no file records the prefix, so an installation may be moved. See docs/reference/installing.md.
set(resources lib/kernelgate)

set(parts kernelgate-worker kernelgate-stored kernelgate_worker builtins)
if(CUDAToolkit_FOUND)
  list(APPEND parts device_cuda)
  install(PROGRAMS ${KERNELGATE_RESOURCES}/builtins_cuda.so DESTINATION ${resources})
endif()
install(TARGETS kernelgate RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
install(TARGETS ${parts} RUNTIME_DEPENDENCY_SET libraries DESTINATION ${resources})
foreach(folder include python schemas templates)
  install(DIRECTORY ${KERNELGATE_RESOURCES}/${folder} DESTINATION ${resources}
          PATTERN __pycache__ EXCLUDE)
endforeach()
install(DIRECTORY src/abi/kernelgate DESTINATION include)
install(DIRECTORY cases DESTINATION share/kernelgate PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs/ DESTINATION share/doc/kernelgate)
install(FILES third_party/README.md DESTINATION share/doc/kernelgate RENAME third_party.md)

set_target_properties(kernelgate PROPERTIES INSTALL_RPATH $ORIGIN/../lib/kernelgate/bundled)
set_target_properties(${parts} PROPERTIES INSTALL_RPATH $ORIGIN/bundled)
# CMake would otherwise pad the path with empty entries, each of which means the working folder.
set_target_properties(kernelgate ${parts} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
if(KERNELGATE_PORTABLE)
  if(POLICY CMP0207)
    install(CODE "cmake_policy(SET CMP0207 NEW)")
  endif()
  install(RUNTIME_DEPENDENCY_SET libraries DESTINATION ${resources}/bundled
          PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
else()
  # These change their sonames often, so another machine is unlikely to have the same ones.
  foreach(library fmt::fmt spdlog::spdlog hwy::hwy)
    get_target_property(type ${library} TYPE)
    if(KERNELGATE_BUNDLE AND type STREQUAL "SHARED_LIBRARY")
      install(IMPORTED_RUNTIME_ARTIFACTS ${library} LIBRARY DESTINATION ${resources}/bundled)
    endif()
  endforeach()
  set_target_properties(kernelgate ${parts} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# For find_package, which can then use the build tree too.
include(CMakePackageConfigHelpers)
configure_file(packaging/kernelgate-config.cmake ${KERNELGATE_RESOURCES}/cmake/kernelgate-config.cmake
               COPYONLY)
write_basic_package_version_file(${KERNELGATE_RESOURCES}/cmake/kernelgate-config-version.cmake
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY ${KERNELGATE_RESOURCES}/cmake DESTINATION ${resources})

# The command writes its own completions, so they cannot fall behind its options.
function(kernelgate_completion shell folder name)
  set(script ${PROJECT_BINARY_DIR}/completion.${shell})
  add_custom_command(OUTPUT ${script} COMMAND kernelgate completion ${shell} > ${script}
                     DEPENDS kernelgate VERBATIM)
  add_custom_target(completion_${shell} ALL DEPENDS ${script})
  install(FILES ${script} DESTINATION share/${folder} RENAME ${name})
endfunction()
if(NOT CMAKE_CROSSCOMPILING)
  kernelgate_completion(bash bash-completion/completions kernelgate)
  kernelgate_completion(zsh zsh/site-functions _kernelgate)
  kernelgate_completion(fish fish/vendor_completions.d kernelgate.fish)
endif()

set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_FILE_NAME kernelgate-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The kernelgate maintainers")
set(CPACK_PACKAGE_DESCRIPTION "It judges a CPU or CUDA kernel against fp64, and times it in pairs
with the kernel that it replaces.")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, git, python3, python3-cloudpickle")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/prerm)
include(CPack)
