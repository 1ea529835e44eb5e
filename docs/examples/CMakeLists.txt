# Steps have a fixed signature, and the examples do not cast away what they have no use for.
add_compile_options(-Wno-unused-parameter)
link_libraries(asynccancel::asynccancel)

add_library(tour_support OBJECT tour.c)
add_custom_target(tour)
foreach(name cancel cancel_coroutine timeout gather shutdown)
  add_executable(tour_${name} ${name}.c $<TARGET_OBJECTS:tour_support>)
  add_dependencies(tour tour_${name})
endforeach()

add_executable(timeline timeline.c)

add_library(example_arguments OBJECT arguments.c)

# Each of these is built if its library is there.
if(TARGET asynccancel-tls)
  add_executable(proxy proxy.c certificate.c $<TARGET_OBJECTS:example_arguments>)
  target_link_libraries(proxy asynccancel::asynccancel-tls)
  find_library(http_parser http_parser)
  if(http_parser)
    add_subdirectory(gateway)
  endif()
endif()
pkg_check_modules(hiredis IMPORTED_TARGET hiredis)
if(hiredis_FOUND)
  add_executable(fanout fanout.c redis_task.c $<TARGET_OBJECTS:example_arguments>)
  target_link_libraries(fanout PkgConfig::hiredis)
endif()
pkg_check_modules(curl IMPORTED_TARGET libcurl>=7.80)
if(curl_FOUND)
  add_executable(fetch fetch.c curl_task.c $<TARGET_OBJECTS:example_arguments>)
  target_link_libraries(fetch PkgConfig::curl)
endif()
