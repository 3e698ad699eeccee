add_library(grd_cuda STATIC absent.c)
target_link_libraries(grd_cuda PUBLIC grd_log)
