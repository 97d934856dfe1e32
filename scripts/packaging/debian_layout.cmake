# CPack runs this on the staged files, to put them where and how Debian expects them.
cmake_policy(VERSION 3.19)
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

function(compress)
  execute_process(COMMAND gzip -9 --no-name ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(share ${CPACK_PACKAGING_INSTALL_PREFIX}/share)

# Each package must have a copyright file and a changelog, in a folder of its own name.
string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC) # this obeys SOURCE_DATE_EPOCH
set(staged_docs ${CPACK_TEMPORARY_DIRECTORY}/runtime${share}/doc/flightrec)
foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  string(TOUPPER ${component} key)
  set(package ${CPACK_DEBIAN_${key}_PACKAGE_NAME})
  set(docs ${CPACK_TEMPORARY_DIRECTORY}/${component}${share}/doc/${package})
  file(COPY ${staged_docs}/copyright DESTINATION ${docs})
  file(WRITE ${docs}/changelog
       "${package} (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
       "  * Built from the source of flightrec ${CPACK_PACKAGE_VERSION}.\n\n"
       " -- ${CPACK_PACKAGE_CONTACT}  ${date}\n")
  # Or it would have whatever the packager's umask leaves.
  file(CHMOD ${docs}/changelog PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  compress(${docs}/changelog)
endforeach()
file(REMOVE_RECURSE ${staged_docs})

if("analyzer" IN_LIST CPACK_COMPONENTS_ALL)
  set(analyzer_share ${CPACK_TEMPORARY_DIRECTORY}/analyzer${share})
  # Debian's zsh reads site-functions only under /usr/local.
  file(RENAME ${analyzer_share}/zsh/site-functions ${analyzer_share}/zsh/vendor-completions)
  file(GLOB_RECURSE pages ${analyzer_share}/man/*)
  if(NOT pages)
    message(FATAL_ERROR "A Debian package needs the man pages. Install pod2man, and run cmake again.")
  endif()
  compress(${pages})
endif()
