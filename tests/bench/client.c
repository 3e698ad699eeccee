#include "tests/bench/client.h"

#include <err.h>
#include <stdlib.h>

void require(grd_client *client, bool is_done)
{
    if (!is_done) {
        errx(EXIT_FAILURE, "%s\n%s", grd_last_error(client)->message, grd_last_error(client)->log);
    }
}

grd_client *connect_with(const char *execution)
{
    grd_client *client;
    int status = grd_connect(&client, &(struct grd_options){.execution = execution});
    require(client, status == 0);
    return client;
}
