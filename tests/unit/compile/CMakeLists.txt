# The GPU's printf is C++. Built for the host, it is tested together with its reader.
enable_language(CXX)

grd_add_test(signature SOURCES test_signature.c LIBRARIES grd_protocol)
grd_add_test(recipe SOURCES test_recipe.c LIBRARIES grd_compile)
grd_add_test(output SOURCES test_output.c device_printf.cc LIBRARIES grd_compile)
grd_add_test(image_caches SOURCES test_image_caches.c LIBRARIES grd_compile)
grd_add_test(compiler SOURCES test_compiler.c LIBRARIES grd_compile)
grd_add_test(confine SOURCES test_confine.c LIBRARIES grd_compile)

if(TARGET cuda_headers)
    grd_add_test(cuda_backend SOURCES test_cuda_backend.c LIBRARIES grd_compile)
    target_compile_definitions(test_cuda_backend PRIVATE CUDA_HOME="${GRD_CUDA_INCLUDE}/..")
    target_compile_definitions(test_confine PRIVATE CUDA_HOME="${GRD_CUDA_INCLUDE}/..")
else()
    target_compile_definitions(test_confine PRIVATE CUDA_HOME="/nonexistent")
endif()
