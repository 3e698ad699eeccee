// `write`, `fill`, `copy` and `preload`.
#include "daemon/api/request.h"
#include "daemon/api/shared_buffer.h"
#include "protocol/value.h"

static bool parse_target(const struct client *client, const cJSON *json, struct slice *slice,
                         struct error *error)
{
    return slice_parse(client, json, slice, error) && handle_check_write(slice->handle, error);
}

static bool parse_values(const cJSON *values, const struct slice *slice, struct buffer *bytes,
                         struct error *error)
{
    enum dtype dtype = slice->handle->dtype;
    char *at = buffer_extend(bytes, slice->count * dtype_size(dtype));
    if (!at) {
        return FAIL(error, ERROR_OUT_OF_MEMORY, "no host memory for \"values\"");
    }
    size_t index = 0;
    for (const cJSON *value = values->child; value; value = value->next, index++) {
        if (!value_parse(value, dtype, at + index * dtype_size(dtype), error)) {
            return FAIL_AT(error, "\"values[%zu]\": ", index);
        }
    }
    return true;
}

static bool measure_write(const struct request *request, const cJSON *values, struct slice *slice,
                          struct error *error)
{
    if (json_get(request->json, "count") || json_get(request->json, "buffer_offset")) {
        return FAIL(error, ERROR_BAD_REQUEST, "\"count\" and \"buffer_offset\" need \"buffer\"");
    }
    size_t size = dtype_size(slice->handle->dtype);
    if (request->payload_size % size) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "a payload of %zu bytes is no whole number of %s elements",
                    request->payload_size, dtype_name(slice->handle->dtype));
    }
    return slice_resize(
        slice, values ? (uint64_t)cJSON_GetArraySize(values) : request->payload_size / size, error);
}

bool serve_write(struct request *request, struct error *error)
{
    const cJSON *values = json_get(request->json, "values");
    const cJSON *buffer = json_get(request->json, "buffer");
    struct slice slice;
    if (!!values + !!request->payload + !!buffer != 1) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "write: give exactly one of \"values\", a binary payload and \"buffer\"");
    }
    if (!parse_target(request->client, request->json, &slice, error)) {
        return FAIL_AT(error, "write: ");
    }
    if (buffer) {
        return shared_buffer_transfer(request, TASK_WRITE, &slice, error) ||
               FAIL_AT(error, "write: ");
    }
    // A request without a payload has no storage yet.
    if (!measure_write(request, values, &slice, error) ||
        (values && !parse_values(values, &slice, &request->storage, error))) {
        return FAIL_AT(error, "write: ");
    }
    struct work *work = work_create(request, TASK_WRITE, "write", 1, 0);
    work->storage = request->storage;
    request->storage = (struct buffer){0};
    work->task.job.command.transfer.host = values ? work->storage.data : (void *)request->payload;
    work_add_use(work, slice_use(&slice, ACCESS_OUT), (struct binding){0});
    return work_submit_to_device(work, request, error);
}

bool serve_fill(struct request *request, struct error *error)
{
    struct slice slice;
    unsigned char pattern[DTYPE_MAX_SIZE] = {0};
    if (!parse_target(request->client, request->json, &slice, error)) {
        return FAIL_AT(error, "fill: ");
    }
    if (!value_parse(json_get(request->json, "value"), slice.handle->dtype, pattern, error)) {
        return FAIL_AT(error, "fill: \"value\": ");
    }
    struct work *work = work_create(request, TASK_FILL, "fill", 1, 0);
    memcpy(work->task.job.command.fill.pattern, pattern, sizeof(pattern));
    work->task.job.command.fill.pattern_size = (unsigned)dtype_size(slice.handle->dtype);
    work_add_use(work, slice_use(&slice, ACCESS_OUT), (struct binding){0});
    return work_submit_to_device(work, request, error);
}

static bool parse_side(const struct request *request, const char *key, enum access access,
                       struct slice *slice, struct error *error)
{
    const cJSON *reference = json_get(request->json, key);
    const char *name = access_name(access);
    if (strcmp(json_get_string(reference, "access", name), name) != 0) {
        return FAIL(error, ERROR_BAD_REQUEST, "copy: \"%s.access\" can only be \"%s\"", key, name);
    }
    return (access == ACCESS_OUT ? parse_target(request->client, reference, slice, error)
                                 : slice_parse(request->client, reference, slice, error)) ||
           FAIL_AT(error, "copy: \"%s\": ", key);
}

bool serve_copy(struct request *request, struct error *error)
{
    struct slice from;
    struct slice to;
    if (!parse_side(request, "from", ACCESS_IN, &from, error) ||
        !parse_side(request, "to", ACCESS_OUT, &to, error)) {
        return false;
    }
    if (from.handle->dtype != to.handle->dtype || from.count != to.count) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "copy: \"from\" has %ju %s elements, but \"to\" has %ju %s elements",
                    from.count, dtype_name(from.handle->dtype), to.count,
                    dtype_name(to.handle->dtype));
    }
    struct use source = slice_use(&from, ACCESS_IN);
    struct use target = slice_use(&to, ACCESS_OUT);
    if (uses_overlap(&source, &target)) {
        return FAIL(error, ERROR_BAD_REQUEST, "copy: \"from\" and \"to\" overlap");
    }
    struct work *work = work_create(request, TASK_COPY, "copy", 2, 0);
    work_add_use(work, source, (struct binding){.label = "\"from\""});
    work_add_use(work, target, (struct binding){0});
    return work_submit_to_device(work, request, error);
}

bool serve_preload(struct request *request, struct error *error)
{
    struct slice slice;
    if (!slice_parse(request->client, request->json, &slice, error)) {
        return FAIL_AT(error, "preload: ");
    }
    struct work *work = work_create(request, TASK_PRELOAD, "preload", 1, 0);
    work_add_use(work, slice_use(&slice, ACCESS_IN), (struct binding){.label = "the array"});
    return work_submit_to_device(work, request, error);
}
