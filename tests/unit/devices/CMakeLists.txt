grd_add_test(family SOURCES test_family.c ../scene.c LIBRARIES grd_rig)
grd_add_test(host SOURCES test_host.c LIBRARIES grd_host)
grd_add_test(matrix SOURCES test_matrix.c LIBRARIES grd_bandwidth)
