# Installing: the library, the headers, a pkg-config file and a CMake package, none of which names
# the prefix, so that the tree can be moved. Also the manual pages, and CPack's archives.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/asynccancel)
install(TARGETS asynccancel EXPORT asynccancel INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT asynccancel NAMESPACE asynccancel:: FILE asynccancel-targets.cmake
        DESTINATION ${cmake_dir})
configure_file(src/asynccancel-config.cmake.in asynccancel-config.cmake @ONLY)
write_basic_package_version_file(asynccancel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/asynccancel-config.cmake
              ${PROJECT_BINARY_DIR}/asynccancel-config-version.cmake
        DESTINATION ${cmake_dir})

file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
if(UNIX)
  set(pc_cflags -D_DEFAULT_SOURCE)
  set(pc_libs -pthread)
endif()
configure_file(asynccancel.pc.in asynccancel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/asynccancel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET asynccancel-tls)
  install(TARGETS asynccancel-tls EXPORT asynccancel-tls)
  install(EXPORT asynccancel-tls NAMESPACE asynccancel:: FILE asynccancel-tls-targets.cmake
          DESTINATION ${cmake_dir})
  configure_file(src/tls/asynccancel-tls.pc.in asynccancel-tls.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/asynccancel-tls.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libssl-dev (>= ${openssl_minimum})")
endif()

find_program(DOXYGEN doxygen)
if(DOXYGEN)
  add_custom_target(reference
    COMMAND ${CMAKE_COMMAND} -E env VERSION=${PROJECT_VERSION} OUTPUT=${PROJECT_BINARY_DIR}/reference
            ${DOXYGEN} docs/Doxyfile
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/reference/man/man3 TYPE MAN OPTIONAL
        FILES_MATCHING PATTERN "ac_*" PATTERN "AC_*" PATTERN "asynccancel*")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The asynccancel maintainers")
set(CPACK_DEBIAN_PACKAGE_NAME libasynccancel-dev)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libuv1-dev (>= ${libuv_minimum}), pkg-config")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ${BUILD_SHARED_LIBS})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS}) # which also runs ldconfig
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME asynccancel-${PROJECT_VERSION})
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "${PROJECT_SOURCE_DIR}/build" "_cache/" "__pycache__/")
include(CPack)
