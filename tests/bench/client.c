#include "tests/bench/client.h"

#include <err.h>
#include <stdio.h>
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

cJSON *get_status(grd_client *client)
{
    require(client, grd_status(client, GRD_WAIT) >= 0);
    return cJSON_Parse(grd_reply(client));
}

void print_reply(grd_client *client, const char *operation, const char *fields)
{
    require(client, grd_request(client, operation, fields, GRD_WAIT) >= 0);
    puts(grd_reply(client));
}
