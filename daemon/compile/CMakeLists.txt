# What every backend needs. The C++ runtime demangles names.
add_library(grd_image STATIC elf.c image.c parameters.c)
grd_embed(grd_image parameters_files ${PROJECT_SOURCE_DIR}/kernels/prelude parameters.cuh)
target_link_libraries(grd_image PUBLIC grd_protocol stdc++)
