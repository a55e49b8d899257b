# CPack's settings. scripts/package uses them with BERTH_PORTABLE; without it, a package suits only systems like the
# one that built it.
set(scripts "${CMAKE_CURRENT_LIST_DIR}/package")

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU queue, confinement and history for one machine, Slurm and Grid Engine")
set(CPACK_PACKAGE_DESCRIPTION "berth gives each job the right GPUs, confines it to them, and remembers which
physical cards it had. It also finds GPU faults in configurations and scripts.")
set(CPACK_PACKAGE_CONTACT "The berth developers")
set(CPACK_PACKAGE_VENDOR "${CPACK_PACKAGE_CONTACT}")
set(CPACK_PACKAGE_FILE_NAME "berth-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS "${scripts}/Layout.cmake")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${scripts}/postinst" "${scripts}/prerm")

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION "${CPACK_PACKAGE_DESCRIPTION}")
set(CPACK_RPM_PACKAGE_GROUP "Applications/System")
set(CPACK_RPM_PACKAGE_RELOCATABLE OFF)
set(CPACK_PACKAGE_RELOCATABLE OFF)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE "${scripts}/rpm-post")
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE "${scripts}/rpm-preun")
# These belong to other packages, and rpm refuses a second owner that gives them other modes.
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
  /usr/lib/systemd /usr/lib/systemd/system /usr/share/man /usr/share/man/man1
  /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/zsh /usr/share/zsh/site-functions)

# Only a cluster with PostgreSQL needs libpq, so the packages install without it.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none
%global __requires_exclude ^libpq
Recommends: libpq.so.5()(64bit)")

if(BERTH_PORTABLE)
  list(APPEND CPACK_GENERATOR RPM)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libpq5)
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()

include(CPack)
