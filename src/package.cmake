# Installing: the library, the headers, a pkg-config file and a CMake package, none of which names
# the prefix, so that the tree can be moved. Also the manual pages, and CPack's archives.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/asynccancel)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME dev)
set(parts LIBRARY COMPONENT runtime NAMELINK_COMPONENT dev RUNTIME COMPONENT runtime)
install(TARGETS asynccancel EXPORT asynccancel ${parts} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT asynccancel NAMESPACE asynccancel:: FILE asynccancel-targets.cmake
        DESTINATION ${cmake_dir})
configure_file(src/asynccancel-config.cmake.in asynccancel-config.cmake @ONLY)
write_basic_package_version_file(asynccancel-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/asynccancel-config.cmake
              ${PROJECT_BINARY_DIR}/asynccancel-config-version.cmake src/libuv.cmake
        DESTINATION ${cmake_dir})

file(RELATIVE_PATH pc_libdir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_includedir ${CMAKE_INSTALL_PREFIX} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(RELATIVE_PATH pc_to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
string(REGEX REPLACE "/$" "" pc_to_prefix ${pc_to_prefix})
if(UNIX)
  set(pc_cflags -D_DEFAULT_SOURCE)
  list(TRANSFORM CMAKE_DL_LIBS PREPEND -l OUTPUT_VARIABLE dl)
  set(pc_libs "-pthread ${dl}")
endif()
configure_file(asynccancel.pc.in asynccancel.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/asynccancel.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(TARGET asynccancel-tls)
  install(TARGETS asynccancel-tls EXPORT asynccancel-tls ${parts})
  install(EXPORT asynccancel-tls NAMESPACE asynccancel:: FILE asynccancel-tls-targets.cmake
          DESTINATION ${cmake_dir})
  configure_file(src/tls/asynccancel-tls.pc.in asynccancel-tls.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/asynccancel-tls.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  set(CPACK_DEBIAN_DEV_PACKAGE_SUGGESTS "libssl-dev (>= ${openssl_minimum})")
endif()

find_program(DOXYGEN doxygen)
if(DOXYGEN)
  add_custom_target(reference
    COMMAND ${CMAKE_COMMAND} -E env VERSION=${PROJECT_VERSION} OUTPUT=${PROJECT_BINARY_DIR}/reference
            ${DOXYGEN} docs/Doxyfile
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${PROJECT_BINARY_DIR}/reference -P src/manual.cmake
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
install(DIRECTORY ${PROJECT_BINARY_DIR}/reference/installed/ DESTINATION ${CMAKE_INSTALL_MANDIR}/man3 OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The asynccancel maintainers <asynccancel@maintainers.invalid>" CACHE STRING
    "The maintainer of the packages")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_NAME libasynccancel${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_RUNTIME_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_RUNTIME_DESCRIPTION "This package has the shared libraries. They give C programs on libuv
tasks that can be cancelled, with deadlines and cleanups.")
set(CPACK_DEBIAN_DEV_PACKAGE_NAME libasynccancel-dev)
set(CPACK_DEBIAN_DEV_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS "libuv1-dev (>= ${libuv_minimum}), pkgconf | pkg-config")
set(CPACK_DEBIAN_DEV_DESCRIPTION "This package has the headers, the manual pages, and the files for
pkg-config and CMake.")
set(CPACK_COMPONENTS_ALL dev)
if(BUILD_SHARED_LIBS)
  list(APPEND CPACK_COMPONENTS_ALL runtime)
  string(APPEND CPACK_DEBIAN_DEV_PACKAGE_DEPENDS ", ${CPACK_DEBIAN_RUNTIME_PACKAGE_NAME} (= ${PROJECT_VERSION})")
endif()
set(debian ${PROJECT_BINARY_DIR}/debian)
file(WRITE ${debian}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_RUNTIME_PACKAGE_CONTROL_EXTRA ${debian}/triggers)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ${BUILD_SHARED_LIBS})
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_POST_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/src/debian.cmake)
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${debian}/changelog "asynccancel (${PROJECT_VERSION}) unstable; urgency=medium

  * The changes are in docs/changelog.md of the source.

 -- ${CPACK_PACKAGE_CONTACT}  ${now}
")
set(CPACK_DEBIAN_PACKAGE_SOURCE asynccancel)
foreach(component ${CPACK_COMPONENTS_ALL})
  string(TOUPPER ${component} upper)
  install(CODE "if(CMAKE_INSTALL_COMPONENT) # as it is for CPack
    execute_process(COMMAND gzip -9nkf ${debian}/changelog COMMAND_ERROR_IS_FATAL ANY)
    file(INSTALL ${debian}/changelog.gz
         DESTINATION \${CMAKE_INSTALL_PREFIX}/share/doc/${CPACK_DEBIAN_${upper}_PACKAGE_NAME})
  endif()" COMPONENT ${component})
endforeach()
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME asynccancel-${PROJECT_VERSION})
set(CPACK_SOURCE_IGNORE_FILES "/[.]git/" "${PROJECT_SOURCE_DIR}/build" "_cache/" "__pycache__/")
include(CPack)
