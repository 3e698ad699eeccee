# find_package(grd) gives the targets grd::grd and grd::grd_static. The static one links -lcjson,
# -lssl and -lcrypto.
include("${CMAKE_CURRENT_LIST_DIR}/grd-targets.cmake")
