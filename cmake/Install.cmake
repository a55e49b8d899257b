# What `cmake --install` and CPack lay down. The program itself writes its manual pages, completions and units.
set(made "${PROJECT_BINARY_DIR}/installables")
add_custom_command(OUTPUT "${made}/man/man1/berth.1" COMMAND berth _installables "${made}" DEPENDS berth
  COMMENT "Writing manual pages, completions and units")
add_custom_target(installables ALL DEPENDS "${made}/man/man1/berth.1")

install(TARGETS berth)
install(DIRECTORY "${made}/man/man1" TYPE MAN)
install(DIRECTORY "${made}/bash-completion" "${made}/zsh" TYPE DATA)
install(DIRECTORY "${made}/systemd" DESTINATION lib)
install(FILES README.md "${made}/berth.toml" TYPE DOC)
install(DIRECTORY docs TYPE DOC)
