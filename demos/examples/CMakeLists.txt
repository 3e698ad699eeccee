# Part of grd's own build, and also a project by itself that uses an installed libgrd.
if(NOT TARGET grd::grd)
    cmake_minimum_required(VERSION 3.22)
    project(saxpy LANGUAGES C)
    find_package(grd 0.1 REQUIRED)
endif()

add_executable(saxpy saxpy.c)
target_link_libraries(saxpy PRIVATE grd::grd)
