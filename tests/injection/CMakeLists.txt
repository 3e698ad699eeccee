# The real API with stand-ins for all that is slow or uncertain, which the fuzzers use too. As
# objects, they are found before the compiler's library is.
add_library(grd_stage OBJECT compiler.c device.c stage.c)
target_link_libraries(grd_stage PUBLIC grd_api)
foreach(name clock_gettime schema_create schema_destroy uv_queue_work)
    target_link_options(grd_stage INTERFACE LINKER:--wrap=${name})
endforeach()

grd_add_test(injection SOURCES heap.c judge.c main.c program.c LIBRARIES grd_stage)
grd_add_test(users SOURCES test_users.c LIBRARIES grd_stage)
