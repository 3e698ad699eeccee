add_executable(grctl dag.c lifecycle.c main.c published.c settings.c status.c table.c)
target_link_libraries(grctl PRIVATE libgrd_static grd_protocol)
