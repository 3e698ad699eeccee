add_library(grd_base STATIC allocate.c buffer.c extents.c heap.c memfd.c range_map.c reserve.c
                            text.c)
target_include_directories(grd_base PUBLIC ${PROJECT_SOURCE_DIR})
