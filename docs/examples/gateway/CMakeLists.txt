add_library(gateway_parts STATIC client.c routes.c upstream.c http.c)
target_compile_definitions(gateway_parts PRIVATE _GNU_SOURCE) # for strcasestr
target_link_libraries(gateway_parts PUBLIC asynccancel::asynccancel-tls example_llhttp)

add_executable(gateway main.c ../certificate.c $<TARGET_OBJECTS:example_arguments>)
target_link_libraries(gateway gateway_parts)
