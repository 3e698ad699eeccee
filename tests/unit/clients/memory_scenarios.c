// Scenarios of placement, pinning, quotas and priorities, for a daemon with two devices whose
// administrator this is.
#include "tests/unit/clients/scenario.h"

#include <stdio.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)
// Enough for the library to want its staging buffer, which is of this size.
#define STAGING_MIB 32

static char data[STAGING_MIB * MIB];

// Whether this client's largest array is listed with this text.
static bool is_listed(const char *text)
{
    SUCCEEDS(grd_request(client, "arrays", "{\"limit\":1}", GRD_WAIT));
    return strstr(grd_reply(client), text);
}

static void run_placing(void)
{
    grd_id x = grd_vector(client, GRD_INT8, 100, GRD_QUIET);
    grd_id y = grd_vector(client, GRD_INT8, 10, GRD_QUIET);
    FAILS(grd_set_device(client, GRD_ON_DEVICE(2)), NOT_FOUND, "no device 2");
    SUCCEEDS(grd_set_device(client, GRD_ON_DEVICE(1)));
    SUCCEEDS(grd_write(client, x, 0, data, 100, GRD_WAIT));
    CHECK(is_listed("\"devices\":[0,100]"));
    SUCCEEDS(grd_set_device(client, GRD_ON_DEVICE(0)));
    SUCCEEDS(grd_fill(client, grd_range(x, 0, 30), grd_int(1), GRD_WAIT));
    SUCCEEDS(grd_copy(client, grd_range(x, 30, 10), grd_ref(y), GRD_WAIT));
    CHECK(is_listed("\"devices\":[40,60]"));

    struct grd_module code = {.source = "__global__ void k(signed char *x) { *x = 2; }",
                              .kernels = GRD_LIST("k")};
    struct grd_launch launch = {
        .module = grd_module(client, &code, GRD_WAIT),
        .kernel = "k",
        .grid = {1},
        .block = {1},
        GRD_ARGUMENTS(grd_range(x, 99, 1)),
    };
    SUCCEEDS(grd_launch(client, &launch, GRD_WAIT));
    CHECK(is_listed("\"devices\":[41,59]"));
    SUCCEEDS(grd_preload(client, grd_range(x, 0, 5), GRD_ON_DEVICE(1), GRD_WAIT));
    CHECK(is_listed("\"devices\":[41,64]"));
    SUCCEEDS(grd_preload(client, grd_ref(x), 0, GRD_WAIT));
    CHECK(is_listed("\"devices\":[100,64]"));
    FAILS(grd_preload(client, grd_int(1), 0, GRD_WAIT), BAD_REQUEST, "grd_ref()");
    SUCCEEDS(grd_read(client, x, 0, data, 100, GRD_WAIT));
    CHECK(data[29] == 1 && data[30] == 0 && data[99] == 2);

    SUCCEEDS(grd_pin(client, x, GRD_WAIT));
    CHECK(is_listed("\"pinned\":true"));
    SUCCEEDS(grd_unpin(client, x, GRD_QUIET));
    CHECK(is_listed("\"pinned\":false"));
}

static void limit(const char *fields)
{
    char text[128];
    snprintf(text, sizeof(text), "{\"user\":\"%u\",%s}", (unsigned)getuid(), fields);
    SUCCEEDS(grd_request(client, "limit", text, GRD_WAIT));
}

static void on_status(void *context, const char *json)
{
    *(bool *)context = strstr(json, "\"memory_total\":") && strstr(json, "\"weight\":1");
}

static void on_task(void *context, const struct grd_task_event *event)
{
    *(bool *)context = strcmp(event->priority, "low") == 0;
}

static void run_priority(void)
{
    CHECK(strcmp(grd_priority(client), "normal") == 0);
    limit("\"priority\":\"low\"");
    grd_close(client);
    SUCCEEDS(grd_connect(&client, &(struct grd_options){.priority = "high"}));
    CHECK(strcmp(grd_priority(client), "low") == 0);

    bool is_heard = false;
    struct grd_callbacks callbacks = {.context = &is_heard, .status = on_status, .task = on_task};
    grd_set_callbacks(client, &callbacks);
    SUCCEEDS(grd_subscribe(client, GRD_TOPIC_TASK, GRD_WAIT));
    grd_id x = grd_vector(client, GRD_INT8, 1, GRD_WAIT);
    SUCCEEDS(grd_fill(client, grd_ref(x), grd_int(1), GRD_WAIT));
    SUCCEEDS(grd_subscribe(client, 0, GRD_WAIT));
    CHECK(is_heard);
    is_heard = false;
    SUCCEEDS(grd_subscribe(client, GRD_TOPIC_STATUS, GRD_QUIET));
    while (!is_heard) {
        CHECK(grd_poll(client, 30000) == 1);
    }
    grd_set_callbacks(client, NULL);
}

static void run_quota(void)
{
    limit("\"memory\":\"1M\"");
    FAILS(grd_vector(client, GRD_INT8, 2 * MIB, GRD_WAIT), OUT_OF_MEMORY, "quota");
    GIVES_NULL(grd_buffer(client, 2 * MIB), OUT_OF_MEMORY, "quota");
    grd_id x = grd_vector(client, GRD_INT8, 2 * MIB, GRD_QUIET);
    FAILS(grd_fill(client, grd_ref(x), grd_int(1), GRD_WAIT), DEPENDENCY_FAILED, "quota");
    FAILS(grd_write(client, x, 0, data, 1, GRD_WAIT), OUT_OF_MEMORY, "quota");
    FAILS(grd_sync(client, GRD_WAIT), OUT_OF_MEMORY, "quota");
    SUCCEEDS(grd_vector(client, GRD_INT8, MIB, GRD_WAIT));
}

// Gives an array of STAGING_MIB that has been written.
static grd_id transfer_much(bool expects_staging)
{
    grd_id x = grd_vector(client, GRD_INT8, sizeof(data), GRD_QUIET);
    memset(data, 5, sizeof(data));
    SUCCEEDS(grd_write(client, x, 0, data, sizeof(data), GRD_WAIT));
    SUCCEEDS(grd_status(client, GRD_WAIT));
    CHECK(expects_staging == (strstr(grd_reply(client), "\"descriptors\":1") != NULL));
    return x;
}

static void run_tight_quota(void)
{
    limit("\"memory\":\"100M\"");
    transfer_much(false);
    SUCCEEDS(grd_vector(client, GRD_INT8, (100 - STAGING_MIB) * MIB, GRD_WAIT));
}

static void run_filling_quota(void)
{
    limit("\"memory\":\"1000M\"");
    grd_id x = transfer_much(true);
    for (int i = 0; i < 4; i++) {
        grd_free(client, grd_vector(client, GRD_INT8, 500 * MIB, GRD_QUIET), GRD_QUIET);
    }
    grd_free(client, transfer_much(true), GRD_QUIET);
    // The buffer is given back under a read that needs it.
    memset(data, 0, sizeof(data));
    grd_read(client, x, 0, data, MIB, GRD_QUIET);
    grd_vector(client, GRD_INT8, 900 * MIB, GRD_QUIET);
    SUCCEEDS(grd_sync(client, GRD_WAIT));
    CHECK(data[0] == 5 && data[MIB - 1] == 5);
    transfer_much(false);
    SUCCEEDS(grd_vector(client, GRD_INT8, (100 - 2 * STAGING_MIB) * MIB, GRD_WAIT));
}

static void run_lowered_quota(void)
{
    transfer_much(true);
    limit("\"memory\":\"80M\"");
    FAILS(grd_vector(client, GRD_INT8, 48 * MIB, GRD_WAIT), OUT_OF_MEMORY, "quota");
    grd_id x = grd_vector(client, GRD_INT8, 48 * MIB, GRD_WAIT);
    SUCCEEDS(grd_free(client, x, GRD_WAIT));
    limit("\"memory\":0");
    transfer_much(true);
}

// Keeps the daemon copying to and from its memory, until the test kills it.
static void run_hoarding(void)
{
    grd_id x = grd_vector(client, GRD_INT8, MIB, GRD_QUIET);
    grd_pin(client, x, GRD_QUIET);
    void *buffer = grd_buffer(client, MIB);
    CHECK(buffer);
    for (int round = 0;; round++) {
        SUCCEEDS(grd_write_deferred(client, x, 0, buffer, MIB, GRD_QUIET));
        SUCCEEDS(grd_read(client, x, 0, buffer, MIB, round % 8 ? GRD_QUIET : GRD_WAIT));
        if (round == 4) {
            puts("connected");
            fflush(stdout);
        }
    }
}

const struct scenario memory_scenarios[] = {
    {"placing", run_placing},
    {"priority", run_priority},
    {"quota", run_quota},
    {"tight-quota", run_tight_quota},
    {"filling-quota", run_filling_quota},
    {"lowered-quota", run_lowered_quota},
    {"hoarding", run_hoarding},
    {0},
};
