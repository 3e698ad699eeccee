# What `cmake --install` gives, in four components: `programs`, `service`, `library` and
# `development`. Only `service` names the prefix, so the rest can be moved. The programs keep the
# search path that Bundle.cmake gave them: they take a library from PREFIX/lib if it is there, and
# otherwise the system's.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS grd grctl RUNTIME COMPONENT programs)
install(TARGETS libgrd libgrd_static EXPORT grd
        LIBRARY COMPONENT library NAMELINK_COMPONENT development
        ARCHIVE COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/clients/c/include/grd.h TYPE INCLUDE COMPONENT development)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/grd)
install(EXPORT grd NAMESPACE grd:: FILE grd-targets.cmake DESTINATION ${package_folder}
        COMPONENT development)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/grd-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/grd-config.cmake
              ${PROJECT_BINARY_DIR}/package/grd-config-version.cmake
        DESTINATION ${package_folder} COMPONENT development)

file(RELATIVE_PATH include_from_library ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/grd.pc.in ${PROJECT_BINARY_DIR}/package/grd.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/grd.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig
        COMPONENT development)

install(CODE "
    set(grd_source [[${PROJECT_SOURCE_DIR}]])
    set(grd_version [[${PROJECT_VERSION}]])
    set(grd_daemon [[$<TARGET_FILE:grd>]])
    set(grd_control [[$<TARGET_FILE:grctl>]])
    set(grd_emulator [[${CMAKE_CROSSCOMPILING_EMULATOR}]])
    set(grd_bindir [[${CMAKE_INSTALL_BINDIR}]])
    set(grd_mandir [[${CMAKE_INSTALL_MANDIR}]])
    set(grd_sysconfdir [[${CMAKE_INSTALL_SYSCONFDIR}]])
    include([[${CMAKE_CURRENT_LIST_DIR}/InstallService.cmake]])"
        COMPONENT service)

set(completions ${PROJECT_SOURCE_DIR}/clients/grctl/completions)
install(FILES ${completions}/grctl.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT service)
install(FILES ${completions}/_grctl
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions COMPONENT service)
install(FILES ${completions}/grctl.fish
        DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d COMPONENT service)

install(FILES ${PROJECT_SOURCE_DIR}/README.md TYPE DOC COMPONENT service)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC COMPONENT service)
