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

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU queue, confinement and history for one machine, Slurm and Grid Engine")
set(CPACK_PACKAGE_DESCRIPTION "berth gives each job the right GPUs, confines it to them, and remembers which
physical cards it had. It also finds GPU faults in configurations and scripts.")
set(CPACK_PACKAGE_CONTACT "The berth developers")
set(CPACK_PACKAGE_FILE_NAME "berth-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${CMAKE_CURRENT_LIST_DIR}/deb/postinst" "${CMAKE_CURRENT_LIST_DIR}/deb/prerm")
set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/deb/Layout.cmake")
include(CPack)
