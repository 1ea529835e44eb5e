# The tests that need neither Criterion's library nor OpenSSL, for a cross build. See run.
cmake_minimum_required(VERSION 3.21)
project(ports LANGUAGES C)

add_compile_options(-Werror)
set(ASYNCCANCEL_BUILD_EXAMPLES ON)
add_subdirectory(../.. library)

link_libraries(asynccancel::asynccancel)
include_directories(. ..)
add_compile_definitions(_GNU_SOURCE WITHOUT_TLS)

file(GLOB simulation CONFIGURE_DEPENDS ../sim/*.c)
add_executable(simulate ${simulation})
add_executable(portals ../plain/portals.c)

file(GLOB suites CONFIGURE_DEPENDS ../core/*.c ../flow/*.c ../token/*.c ../sync/*.c
     ../model/*.c)
add_executable(suites criterion/main.c ${suites} ../support/fixture.c ../support/parts.c
               ../support/links.c ../stream/every_transport.c ../io/udp.c
               ../thread/portal.c ../debug/sweep.c)
if(WIN32)
  target_sources(suites PRIVATE windows.c)
  target_link_libraries(suites ws2_32)
  add_executable(child child.c)
  # Reading windows.h would take most of the build.
  target_precompile_headers(asynccancel PRIVATE <uv.h>)
  target_precompile_headers(suites PRIVATE <uv.h>)
else()
  target_sources(suites PRIVATE ../support/sockets.c ../stream/read.c ../stream/write.c)
  add_executable(threads ../plain/threads.c)
endif()
