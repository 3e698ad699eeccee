grd_add_test(race SOURCES device.c graphs.c host.c main.c run.c script.c
             LIBRARIES grd_core grd_settings m)
