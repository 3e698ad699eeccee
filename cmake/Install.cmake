# What `cmake --install` gives, in three components: `programs`, `library` and `development`. Nothing
# names the prefix, so the tree can be moved. The programs keep the search path that Bundle.cmake
# gave them: they take a library from PREFIX/lib if it is there, and otherwise the system's.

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
