# Libraries from the distribution. Of CUDA only the headers are needed: it is loaded at run time.

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
pkg_check_modules(inih REQUIRED IMPORTED_TARGET inih)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(tls REQUIRED IMPORTED_TARGET libssl)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(websockets REQUIRED IMPORTED_TARGET libwebsockets)

if(GRD_CUDA)
    find_path(GRD_CUDA_INCLUDE cuda.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
endif()

if(GRD_CUDA AND GRD_CUDA_INCLUDE)
    add_library(cuda_headers INTERFACE)
    target_include_directories(cuda_headers SYSTEM INTERFACE ${GRD_CUDA_INCLUDE})
    message(STATUS "grd: building the CUDA device with the headers in ${GRD_CUDA_INCLUDE}")
else()
    message(STATUS "grd: building the CPU device alone")
endif()
