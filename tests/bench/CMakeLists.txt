add_executable(bench main.c meter.c core.c wide.c rounds.c serve.c)
target_link_libraries(bench PRIVATE asynccancel::asynccancel)

# `run` builds this peer itself. Here it is only kept compiling.
add_executable(libuv_peer peers/libuv.c)
target_link_libraries(libuv_peer PRIVATE asynccancel::asynccancel)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_executable(servers servers/main.c servers/load.c servers/by_hand.c servers/with_tasks.c)
  target_compile_definitions(servers PRIVATE _GNU_SOURCE)
  target_link_libraries(servers PRIVATE asynccancel::asynccancel)
endif()
