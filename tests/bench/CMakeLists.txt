add_executable(bench main.c meter.c core.c wide.c serve.c)
target_link_libraries(bench PRIVATE asynccancel::asynccancel)
