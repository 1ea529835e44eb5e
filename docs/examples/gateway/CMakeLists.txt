add_executable(gateway main.c client.c routes.c upstream.c http.c ../certificate.c
               $<TARGET_OBJECTS:example_arguments>)
target_link_libraries(gateway asynccancel::asynccancel-tls ${http_parser})
