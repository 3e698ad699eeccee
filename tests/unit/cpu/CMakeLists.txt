foreach(name cost pool streams)
    grd_add_test(cpu_${name} SOURCES test_${name}.c LIBRARIES grd_cpu)
endforeach()
grd_add_test(cpu_device SOURCES test_device.c LIBRARIES grd_cpu grd_host_backend)
