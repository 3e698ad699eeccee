// Arrays that clients share: their names and their versions.
#include "clients/c/client.h"

#include <stdlib.h>

// The protocol's limit.
#define MAX_RANK 32

grd_id grd_publish(grd_client *client, grd_id array, const char *name, unsigned flags,
                   enum grd_mode mode)
{
    if (!request_begin(client, "publish", mode) || !request_put_id(client, "array", array) ||
        !request_put_string(client, "name", name)) {
        return FAILED_ID;
    }
    unsigned unknown = flags & ~(unsigned)(GRD_PUBLISH_WRITABLE | GRD_PUBLISH_KEEP);
    if (unknown) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST, "%#x is not a grd_publishing",
                              unknown);
    }
    json_put_flag(&client->request, "writable", flags & GRD_PUBLISH_WRITABLE);
    json_put_flag(&client->request, "keep", flags & GRD_PUBLISH_KEEP);
    if (flags & GRD_PUBLISH_WRITABLE) {
        array_note_shared(client, array);
    }
    return request_end(client, NULL);
}

grd_id grd_unpublish(grd_client *client, const char *name, enum grd_mode mode)
{
    bool is_ready =
        request_begin(client, "unpublish", mode) && request_put_string(client, "name", name);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_published(grd_client *client, enum grd_mode mode)
{
    return grd_request(client, "published", NULL, mode);
}

static void hear_open(grd_client *client, grd_id id, const cJSON *reply)
{
    // It is gone if the open has failed, or the program has freed it.
    struct array *array = ids_find(&client->arrays, id);
    enum dtype dtype = dtype_parse(json_get_string(reply, "dtype", ""));
    const cJSON *shape = json_get(reply, "shape");
    if (!array || dtype == DTYPE_NONE || cJSON_GetArraySize(shape) > MAX_RANK) {
        // Kernels can still use an array that only a newer library could describe.
        free(ids_take(&client->arrays, id));
        return;
    }
    size_t rank = 0;
    const cJSON *length;
    cJSON_ArrayForEach(length, shape) {
        array->shape[rank++] = (uint64_t)length->valuedouble;
    }
    array_settle(array, dtype, rank);
    bool is_column_major = strcmp(json_get_string(reply, "order", ""), "F") == 0;
    array->info.order = is_column_major ? GRD_COLUMN_MAJOR : GRD_ROW_MAJOR;
    array->info.version = json_get_unsigned(reply, "version", 0);
    array->info.is_writable = json_get_flag(reply, "writable");
    array->info.is_exportable = json_get_flag(reply, "exportable");
}

grd_id grd_open(grd_client *client, const char *name, int timeout_ms, enum grd_mode mode)
{
    bool is_ready = request_begin(client, "open", mode) && request_put_string(client, "name", name);
    struct array *array = is_ready ? array_add(client, MAX_RANK) : NULL;
    struct pending *pending = array ? request_expect(client) : NULL;
    if (!pending) {
        return FAILED_ID;
    }
    if (timeout_ms) {
        json_put_flag(&client->request, "wait", true);
    }
    if (timeout_ms > 0) {
        json_put_signed(&client->request, "timeout_ms", timeout_ms);
    }
    array->is_shared = true;
    pending->hear = hear_open;
    pending->is_quiet = mode == GRD_QUIET;
    pending->has_echo = mode == GRD_QUIET;
    client->is_heard = true;
    grd_id id = client->next_id;
    if (!request_send(client, NULL)) {
        return FAILED_ID;
    }
    if (mode == GRD_QUIET) {
        return request_echo(client, "read", id, 0) ? id : FAILED_ID;
    }
    return request_finish(client);
}

grd_id grd_signal(grd_client *client, grd_id array, enum grd_mode mode)
{
    bool is_ready =
        request_begin_task(client, "signal", mode) && request_put_id(client, "array", array);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_await_version(grd_client *client, grd_id array, uint64_t after, int timeout_ms,
                         enum grd_mode mode)
{
    if (!request_begin(client, "wait", mode) || !request_put_id(client, "array", array)) {
        return FAILED_ID;
    }
    if (mode == GRD_QUIET) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST,
                              "a quiet wait for a version would never be heard to end");
    }
    json_put_unsigned(&client->request, "after", after);
    if (timeout_ms >= 0) {
        json_put_signed(&client->request, "timeout_ms", timeout_ms);
    }
    return request_end(client, NULL);
}
