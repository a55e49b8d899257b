# Debian's zsh looks for packages' completions in a folder of its own, and its manual pages are compressed.
if(CPACK_GENERATOR STREQUAL "DEB")
  set(share "${CPACK_TEMPORARY_DIRECTORY}/usr/share")
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
  file(GLOB pages "${share}/man/man1/*.1")
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()
