pkg_check_modules(criterion REQUIRED IMPORTED_TARGET criterion)
find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
set(CPYTHON "" CACHE FILEPATH "CPython 3.13 or later, to compare with asyncio")
option(ASYNCCANCEL_FUZZ "Build the libFuzzer targets, which need clang" OFF)

option(ASYNCCANCEL_PLAIN "Use the fallbacks for other compilers, and kqueue" OFF)
if(ASYNCCANCEL_PLAIN)
  target_compile_definitions(asynccancel PUBLIC AC__PLAIN_C PRIVATE AC__USE_KQUEUE)
  target_compile_options(asynccancel PRIVATE -pedantic-errors)
  target_include_directories(asynccancel PRIVATE ports/kqueue)
endif()

link_libraries(asynccancel::asynccancel)
include_directories(.)
add_compile_definitions(_GNU_SOURCE)

function(check name)
  add_test(NAME ${name} COMMAND ${ARGN})
  # Criterion exits with 0 if it ran nothing.
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77
    FAIL_REGULAR_EXPRESSION "ERROR: [A-Za-z]+Sanitizer|runtime error|Tested: 0 |during its setup")
endfunction()

file(GLOB suites CONFIGURE_DEPENDS support/*.c core/*.c flow/*.c token/*.c sync/*.c thread/*.c
     stream/*.c model/*.c io/*.c server/*.c tls/*.c debug/*.c manual/*.c simulator/*.c)
# The tests in manual/ include the samples of a page.
foreach(path README docs/tutorial docs/recipes docs/adapters docs/tls docs/production
             docs/existing-server)
  cmake_path(GET path FILENAME page)
  string(TOLOWER ${page} page)
  set(samples ${PROJECT_BINARY_DIR}/samples/${page}.inc)
  add_custom_command(OUTPUT ${samples} DEPENDS ../${path}.md samples.py
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/samples.py
            ${PROJECT_SOURCE_DIR}/${path}.md ${samples})
  list(APPEND suites ${samples})
  set_source_files_properties(manual/${page}.c PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)
endforeach()
add_executable(suites ${suites})
target_include_directories(suites SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/samples)
target_link_libraries(suites PkgConfig::criterion asynccancel::asynccancel-tls)
target_compile_options(suites PRIVATE -Wno-pedantic) # for Criterion's macros
check(suites suites)

add_executable(simulated_examples examples/simulated_proxy.c examples/simulated_gateway.c
               support/certificates.c support/hosts.c ../docs/examples/certificate.c
               $<TARGET_OBJECTS:example_arguments>)
target_link_libraries(simulated_examples PkgConfig::criterion gateway_parts)
target_compile_options(simulated_examples PRIVATE -Wno-pedantic -Wno-unused-parameter)
check(simulated_examples simulated_examples)

add_library(simulation OBJECT sim/model.c sim/operations.c sim/program.c sim/run.c
            sim/select.c)
add_executable(simulate sim/seeded.c $<TARGET_OBJECTS:simulation>)
check(simulation simulate 0 50000)
check(simulation_without_memory simulate 0 500 faults)

# Its own objects come first, so the linker takes none of these from a static library.
if(NOT BUILD_SHARED_LIBS)
  file(GLOB engine CONFIGURE_DEPENDS ../src/core/*.c ../src/flow/*.c ../src/token/*.c)
  add_executable(simulate_short_batches sim/seeded.c $<TARGET_OBJECTS:simulation>
                 ${engine})
  target_include_directories(simulate_short_batches PRIVATE ../src)
  target_compile_definitions(simulate_short_batches PRIVATE AC__BATCH_LINKS=4 AC__TURN_LINKS=2
                             AC__HURRIED_LINKS=1 AC__GRACE_LINKS=3)
  check(simulation_in_short_batches simulate_short_batches 50000 30000)
endif()

add_executable(threads plain/threads.c)
check(threads threads)
add_executable(portals plain/portals.c)
check(portals portals)

add_executable(out_of_memory plain/out_of_memory.c)
if(NOT CMAKE_C_FLAGS MATCHES -fsanitize) # which turns the pool off, and needs address space
  check(suites_with_pool ${CMAKE_COMMAND} -E env TEST_WITH_POOL=1 $<TARGET_FILE:suites>)
  check(out_of_memory out_of_memory)
endif()

add_executable(interpret asyncio/interpret.c)
if(NOT CPYTHON)
  set(CPYTHON ${Python3_EXECUTABLE})
endif()
check(asyncio ${CPYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/asyncio/compare.py $<TARGET_FILE:interpret> 5000)

add_custom_command(OUTPUT readme_server.c DEPENDS ../README.md samples.py
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/samples.py
          ${PROJECT_SOURCE_DIR}/README.md ${CMAKE_CURRENT_BINARY_DIR}/readme_server.c)
add_executable(readme_server readme_server.c)

check(starter_simulated starter_test)
foreach(name command_lines starter proxy tls soak crowd gateway fanout fetch)
  check(example_${name} ${CMAKE_COMMAND} -E env BUILD=${PROJECT_BINARY_DIR}
        ${Python3_EXECUTABLE} -B -m unittest discover -s ${CMAKE_CURRENT_SOURCE_DIR}/examples
        -p test_${name}.py)
endforeach()

string(JOIN " " libuv_flags ${asynccancel_libuv_CFLAGS} ${asynccancel_libuv_LDFLAGS})
check(samples ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/check_samples.py
      ${CMAKE_C_COMPILER} $<TARGET_FILE:asynccancel> "${CMAKE_C_FLAGS} ${libuv_flags}")
add_custom_command(OUTPUT ${PROJECT_BINARY_DIR}/samples/cpp.inc DEPENDS ../docs/cpp.md samples.py
  COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/samples.py
          ${PROJECT_SOURCE_DIR}/docs/cpp.md ${PROJECT_BINARY_DIR}/samples/cpp.inc)
add_custom_target(cpp_samples ALL DEPENDS ${PROJECT_BINARY_DIR}/samples/cpp.inc)
check(cpp ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/cpp/run.py $<TARGET_FILE:asynccancel>
      "${CMAKE_C_FLAGS} ${libuv_flags}")
check(refusals ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check_refusals.py
      ${CMAKE_C_COMPILER} "${libuv_flags}")

if(ASYNCCANCEL_FUZZ)
  foreach(name asynccancel simulation)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
  add_executable(fuzz_interface fuzz/interface.c $<TARGET_OBJECTS:simulation>)
  add_executable(fuzz_read_until fuzz/read_until.c)
  foreach(name fuzz_interface fuzz_read_until)
    target_compile_options(${name} PRIVATE -fsanitize=fuzzer)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    check(${name} ${name} -seed=1 -runs=30000 -len_control=0 -max_len=2048)
  endforeach()
endif()
