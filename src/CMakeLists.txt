function(asynccancel_library name)
  add_library(${name} ${ARGN})
  add_library(asynccancel::${name} ALIAS ${name})
  # Before 1.0, each minor version may change the ABI.
  set_target_properties(${name} PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    C_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON)
  if(NOT MSVC)
    target_compile_options(${name} PRIVATE -Wconversion -Wshadow)
  endif()
  if(BUILD_SHARED_LIBS)
    target_compile_definitions(${name} PRIVATE AC_BUILDING_SHARED)
  endif()
endfunction()

if(WIN32)
  set(system win)
else()
  set(system unix)
endif()
file(GLOB sources CONFIGURE_DEPENDS */*.c io/${system}/*.c)
file(GLOB tls_sources CONFIGURE_DEPENDS tls/*.c)
list(REMOVE_ITEM sources ${tls_sources})
asynccancel_library(asynccancel ${sources})

target_include_directories(asynccancel
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(asynccancel PUBLIC asynccancel::libuv)
target_compile_features(asynccancel PUBLIC c_std_11)

if(UNIX)
  # Strict C11 hides the POSIX types that uv.h uses.
  target_compile_definitions(asynccancel PUBLIC _DEFAULT_SOURCE)
  target_link_libraries(asynccancel PRIVATE -pthread ${CMAKE_DL_LIBS})
else()
  target_link_libraries(asynccancel PRIVATE ws2_32)
endif()

# The library's calls to its own public functions are direct, and can be inlined.
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_compile_options(asynccancel PRIVATE -fno-semantic-interposition)
endif()
if(BUILD_SHARED_LIBS AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  target_link_options(asynccancel PRIVATE LINKER:-Bsymbolic-functions)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    set_target_properties(asynccancel PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  endif()
endif()

if(asynccancel_openssl_FOUND)
  asynccancel_library(asynccancel-tls ${tls_sources})
  target_link_libraries(asynccancel-tls PUBLIC asynccancel PkgConfig::asynccancel_openssl)
endif()
