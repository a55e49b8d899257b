# Distributions compress their manual pages, and Debian's zsh looks for packages' completions in a folder of its own.
set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
if(CPACK_GENERATOR MATCHES "DEB|RPM")
  file(GLOB pages "${share}/man/man1/*.1")
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()
if(CPACK_GENERATOR STREQUAL "DEB")
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
endif()
