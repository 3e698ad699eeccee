# Installs the units, the configuration and the manual pages. They name the prefix, which is known
# only now, so `cmake --install` runs this script. Install.cmake sets the variables `grd_*`.

cmake_policy(VERSION 3.22)
include(${CMAKE_CURRENT_LIST_DIR}/Describe.cmake)

# The prefix "/" arrives here as "".
cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX NORMALIZE OUTPUT_VARIABLE prefix)
if(CMAKE_INSTALL_PREFIX STREQUAL "")
    set(prefix /)
endif()
if(prefix MATCHES "^/usr/?$" AND grd_sysconfdir STREQUAL "etc")
    set(grd_sysconfdir /etc)
endif()
cmake_path(APPEND prefix "${grd_bindir}" OUTPUT_VARIABLE programs)
cmake_path(APPEND prefix "${grd_sysconfdir}" grd/grd.conf OUTPUT_VARIABLE configuration)

# systemd expands "%" everywhere, and "$" in arguments.
string(REPLACE "%" "%%" unit_programs "${programs}")
string(REPLACE "%" "%%" unit_configuration "${configuration}")
string(REPLACE "$" "$$" unit_configuration "${unit_configuration}")
grd_escape_roff(manual_configuration "${configuration}")

grd_output_of(settings ${grd_emulator} "${grd_daemon}" --settings)
grd_describe_settings(settings_as_comments settings_as_roff "${settings}")
grd_output_of(help ${grd_emulator} "${grd_daemon}" --help)
grd_describe_help(grd_options "${help}" "-")
grd_output_of(help ${grd_emulator} "${grd_control}" --help)
grd_describe_help(grctl_options "${help}" "-")
grd_describe_help(grctl_commands "${help}" "[a-z]")

macro(grd_install_filled template destination)
    cmake_path(APPEND prefix "${destination}" OUTPUT_VARIABLE path)
    message(STATUS "Installing: $ENV{DESTDIR}${path}")
    configure_file("${grd_source}/${template}" "$ENV{DESTDIR}${path}" @ONLY NO_SOURCE_PERMISSIONS)
    list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${path}")
endmacro()

# systemd looks in these folders under /usr and /usr/local, and for a user's units under ~/.local.
grd_install_filled(systemd/system/grd.service.in lib/systemd/system/grd.service)
grd_install_filled(systemd/system/grd.socket lib/systemd/system/grd.socket)
grd_install_filled(systemd/system/grd-nvidia.service lib/systemd/system/grd-nvidia.service)
grd_install_filled(systemd/user/grd.service.in share/systemd/user/grd.service)
grd_install_filled(systemd/user/grd.socket share/systemd/user/grd.socket)
grd_install_filled(systemd/sysusers.conf lib/sysusers.d/grd.conf)

grd_install_filled(man/grctl.1.in "${grd_mandir}/man1/grctl.1")
grd_install_filled(man/grd.conf.5.in "${grd_mandir}/man5/grd.conf.5")
grd_install_filled(man/grd.8.in "${grd_mandir}/man8/grd.8")

if(EXISTS "$ENV{DESTDIR}${configuration}")
    message(STATUS "Keeping: $ENV{DESTDIR}${configuration}")
else()
    grd_install_filled(systemd/grd.conf.in "${configuration}")
endif()
