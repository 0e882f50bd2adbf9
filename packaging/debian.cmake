# CPack runs this on the staged files of each package. It makes the .deb follow Debian's ways.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)

# The package depends on Debian's own libraries instead.
file(REMOVE_RECURSE ${usr}/lib/kernelgate/bundled)

file(MAKE_DIRECTORY ${usr}/lib/python3/dist-packages)
file(CREATE_LINK ../../kernelgate/python/kernelgate ${usr}/lib/python3/dist-packages/kernelgate
     SYMBOLIC)
file(RENAME ${usr}/share/zsh/site-functions ${usr}/share/zsh/vendor-completions)
