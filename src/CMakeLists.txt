if(WIN32)
  set(system win)
else()
  set(system unix)
endif()
file(GLOB sources CONFIGURE_DEPENDS */*.c io/${system}/*.c)
add_library(asynccancel ${sources})
add_library(asynccancel::asynccancel ALIAS asynccancel)

# Before 1.0, each minor version may change the ABI.
set_target_properties(asynccancel PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  C_VISIBILITY_PRESET hidden
  POSITION_INDEPENDENT_CODE ON)

target_include_directories(asynccancel
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(asynccancel PUBLIC PkgConfig::asynccancel_libuv)
target_compile_features(asynccancel PUBLIC c_std_11)
target_compile_options(asynccancel PRIVATE -Wconversion -Wshadow)

if(UNIX)
  # Strict C11 hides the POSIX types that uv.h uses.
  target_compile_definitions(asynccancel PUBLIC _DEFAULT_SOURCE)
  target_link_libraries(asynccancel PRIVATE -pthread)
endif()

if(BUILD_SHARED_LIBS)
  target_compile_definitions(asynccancel PRIVATE AC_BUILDING_SHARED)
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
