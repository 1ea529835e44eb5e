add_executable(bench main.c meter.c core.c wide.c rounds.c serve.c)
target_link_libraries(bench PRIVATE asynccancel::asynccancel)

add_executable(simulated simulated.c)
target_link_libraries(simulated PRIVATE asynccancel::asynccancel)

include(CheckLanguage)
check_language(CXX)
if(CMAKE_CXX_COMPILER AND ASYNCCANCEL_BUILD_BENCHMARK) # a test build has flags only for C
  enable_language(CXX)
  target_sources(bench PRIVATE cpp.cpp)
  target_compile_features(bench PRIVATE cxx_std_20)
  target_compile_definitions(bench PRIVATE WITH_CPP)
endif()

# `run` builds this peer itself. Here it is only kept compiling.
add_executable(libuv_peer peers/libuv.c)
target_link_libraries(libuv_peer PRIVATE asynccancel::asynccancel)

if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  add_executable(servers servers/main.c servers/load.c servers/by_hand.c servers/with_tasks.c)
  target_compile_definitions(servers PRIVATE _GNU_SOURCE)
  target_link_libraries(servers PRIVATE asynccancel::asynccancel)

  # `redis` builds the servers in the other languages itself.
  foreach(way tasks callbacks)
    add_executable(resp_${way} resp/${way}.c resp/protocol.c)
    target_link_libraries(resp_${way} PRIVATE asynccancel::asynccancel)
    set_target_properties(resp_${way} PROPERTIES INTERPROCEDURAL_OPTIMIZATION_RELEASE ON)
  endforeach()
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND TARGET asynccancel-tls)
  add_executable(features features.c)
  target_compile_definitions(features PRIVATE _GNU_SOURCE)
  target_link_libraries(features PRIVATE asynccancel::asynccancel-tls)
endif()
