add_library(grd_bandwidth STATIC bandwidth.c csv.c matrix.c measure.c)
target_link_libraries(grd_bandwidth PUBLIC grd_compile grd_core)
