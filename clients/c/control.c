// Operations that steer or ask the daemon, and make no task.
#include "clients/c/client.h"

grd_id grd_sync(grd_client *client, enum grd_mode mode)
{
    if (!request_begin(client, "sync", mode)) {
        return FAILED_ID;
    }
    if (mode == GRD_QUIET) {
        return client_fail(client, GRD_ERROR_BAD_REQUEST, "a quiet sync would lose its error");
    }
    struct pending *sync = request_expect(client);
    if (!sync) {
        return FAILED_ID;
    }
    sync->is_sync = true;
    sync->refusal = client->refusal;
    client->refusal = (struct failure){0};
    return request_send(client, NULL) ? request_finish(client) : FAILED_ID;
}

grd_id grd_cancel(grd_client *client, grd_id request, enum grd_mode mode)
{
    bool is_ready =
        request_begin(client, "cancel", mode) && request_put_id(client, "request", request);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_cancel_tag(grd_client *client, const char *tag, enum grd_mode mode)
{
    bool is_ready = request_begin(client, "cancel", mode) && request_put_string(client, "tag", tag);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_status(grd_client *client, enum grd_mode mode)
{
    return grd_request(client, "status", NULL, mode);
}

int64_t grd_device_property(grd_client *client, size_t index, const char *name)
{
    if (!request_begin(client, "properties", GRD_WAIT)) {
        return -1;
    }
    if (!name) {
        return request_refuse(client, GRD_ERROR_BAD_REQUEST, "the name is NULL");
    }
    json_put_unsigned(&client->request, "device", index);
    if (request_end(client, NULL) < 0) {
        return -1;
    }
    int64_t value =
        (int64_t)json_get_unsigned(json_get(client->reply, "properties"), name, UINT64_MAX);
    return value >= 0 ? value
                      : client_fail(client, GRD_ERROR_NOT_FOUND,
                                    "device %zu has no property \"%.64s\"", index, name);
}

grd_id grd_dag(grd_client *client, uint32_t limit, enum grd_mode mode)
{
    if (!request_begin(client, "dag", mode)) {
        return FAILED_ID;
    }
    if (limit) {
        json_put_unsigned(&client->request, "limit", limit);
    }
    return request_end(client, NULL);
}

grd_id grd_get(grd_client *client, const char *key, enum grd_mode mode)
{
    bool is_ready =
        request_begin(client, "get", mode) && (!key || request_put_string(client, "key", key));
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

grd_id grd_set(grd_client *client, const char *key, const char *value, enum grd_mode mode)
{
    bool is_ready = request_begin(client, "set", mode) && request_put_string(client, "key", key) &&
                    request_put_string(client, "value", value);
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}

// Bad JSON must not go out: it would take the rest of its batch with it.
static bool put_fields(grd_client *client, const char *fields)
{
    struct error error = {.message = "it is another kind of value"};
    cJSON *object = json_parse(fields, strlen(fields), &error);
    bool is_object = cJSON_IsObject(object);
    if (!is_object) {
        request_refuse(client, GRD_ERROR_BAD_REQUEST, "the fields are not a JSON object: %s",
                       error.message);
    } else if (object->child) {
        // For all that the library knows, the request lets others at the array.
        array_note_shared(client, (grd_id)json_get_unsigned(object, "array", 0));
        const char *members = strchr(fields, '{') + 1;
        json_key(&client->request, NULL);
        buffer_append(&client->request, members, (size_t)(strrchr(fields, '}') - members));
    }
    cJSON_Delete(object);
    return is_object;
}

grd_id grd_request(grd_client *client, const char *operation, const char *fields,
                   enum grd_mode mode)
{
    bool is_ready =
        request_begin(client, operation, mode) && (!fields || put_fields(client, fields));
    return is_ready ? request_end(client, NULL) : FAILED_ID;
}
