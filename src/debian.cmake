# CPack gives a package with shared libraries scripts that run ldconfig, and has no way to leave them
# out. Debian wants a trigger instead, which the package has.
list(FILTER CPACK_PACKAGE_FILES INCLUDE REGEX "[.]deb$")
foreach(package ${CPACK_PACKAGE_FILES})
  execute_process(COMMAND dpkg-deb --raw-extract ${package} ${package}.d COMMAND_ERROR_IS_FATAL ANY)
  file(REMOVE ${package}.d/DEBIAN/postinst ${package}.d/DEBIAN/postrm)
  execute_process(COMMAND dpkg-deb --root-owner-group --build ${package}.d ${package} OUTPUT_QUIET
                  COMMAND_ERROR_IS_FATAL ANY)
endforeach()
