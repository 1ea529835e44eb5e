add_executable(bench main.c meter.c core.c wide.c serve.c)
target_link_libraries(bench PRIVATE asynccancel::asynccancel)

# `run` builds this peer itself. Here it is only kept compiling.
add_executable(libuv_peer peers/libuv.c)
target_link_libraries(libuv_peer PRIVATE asynccancel::asynccancel)
