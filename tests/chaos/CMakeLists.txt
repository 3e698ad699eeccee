add_executable(chaos_bystander bystander.c)
target_link_libraries(chaos_bystander PRIVATE grd::grd grd_base)
