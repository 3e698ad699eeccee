add_subdirectory(clients)
add_subdirectory(compile)
add_subdirectory(cpu)
