# Picks the man pages to install from Doxygen's, in OUTPUT. A header's page gets the library's name,
# and each function's page is a link to that of its header.
file(REMOVE_RECURSE ${OUTPUT}/installed)
file(MAKE_DIRECTORY ${OUTPUT}/installed)
file(GLOB pages RELATIVE ${OUTPUT}/man/man3 ${OUTPUT}/man/man3/[aA][cC]_* ${OUTPUT}/man/man3/*.h.3)
foreach(page ${pages})
  string(REGEX REPLACE "^([a-z]+[.]h[.]3)$" "asynccancel-\\1" name ${page})
  file(READ ${OUTPUT}/man/man3/${page} text)
  if(text MATCHES "^[.]so man3/([a-z]+[.]h[.]3)")
    file(CREATE_LINK asynccancel-${CMAKE_MATCH_1}.gz ${OUTPUT}/installed/${name}.gz SYMBOLIC)
  elseif(NOT text MATCHES "^[.]so")
    execute_process(COMMAND gzip -9n INPUT_FILE ${OUTPUT}/man/man3/${page}
                    OUTPUT_FILE ${OUTPUT}/installed/${name}.gz COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()
