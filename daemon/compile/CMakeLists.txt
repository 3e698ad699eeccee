# What every backend needs. The C++ runtime demangles names.
add_library(grd_image STATIC elf.c image.c option.c parameters.c)
grd_embed(grd_image parameters_files ${PROJECT_SOURCE_DIR}/kernels/prelude parameters.cuh)
grd_embed(grd_image public_headers ${PROJECT_SOURCE_DIR}/kernels/public grd/mixed.cuh
          grd/mixed_math.cuh)
target_link_libraries(grd_image PUBLIC grd_protocol stdc++)

add_library(grd_compile STATIC archive.c child.c compiler.c confine.c digest.c disk_cache.c
                               files.c host_needs.c identity.c landlock.c memory_cache.c output.c
                               overrun.c paths.c process.c recipe.c workspace.c)
target_link_libraries(grd_compile PUBLIC grd_image grd_log PkgConfig::uv
                                  PRIVATE grd_host_backend PkgConfig::crypto)

if(TARGET cuda_headers)
    target_sources(grd_compile PRIVATE cuda/backend.c cuda/cubin.c cuda/ptx.c cuda/source.c
                                       cuda/toolkit.c)
    grd_embed(grd_compile printf_files ${PROJECT_SOURCE_DIR}/kernels/prelude printf.cuh)
    grd_embed(grd_compile standard_headers ${PROJECT_SOURCE_DIR}/kernels/include
              assert.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h
              cub/cub.cuh)
    target_link_libraries(grd_compile PRIVATE cuda_headers ${CMAKE_DL_LIBS})
else()
    target_sources(grd_compile PRIVATE cuda/absent.c)
endif()
