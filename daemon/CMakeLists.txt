add_library(grd_log STATIC log.c)
target_link_libraries(grd_log PUBLIC grd_protocol Threads::Threads)

add_subdirectory(compile)
add_subdirectory(device/cpu)
