// Modules, and launches of their kernels.
#include "clients/c/client.h"

static void put_list(struct buffer *out, const char *key, const char *const *items)
{
    json_begin_array(out, key);
    for (; items && *items; items++) {
        json_put_string(out, NULL, *items);
    }
    json_end_array(out);
}

static bool put_headers(grd_client *client, const char *const *headers)
{
    struct buffer *out = &client->request;
    json_begin_object(out, "headers");
    for (; *headers; headers += 2) {
        if (!headers[1]) {
            request_refuse(client, GRD_ERROR_BAD_REQUEST, "the header %s has no text", *headers);
            return false;
        }
        json_put_string(out, NULL, headers[0]);
        buffer_append(out, ":", 1);
        json_put_string(out, NULL, headers[1]);
    }
    json_end_object(out);
    return true;
}

grd_id grd_module(grd_client *client, const struct grd_module *module, enum grd_mode mode)
{
    if (!request_begin(client, "module", mode)) {
        return FAILED_ID;
    }
    struct buffer *out = &client->request;
    if (module->source) {
        json_put_string(out, "source", module->source);
    }
    if (module->ptx) {
        json_put_string(out, "ptx", module->ptx);
    }
    put_list(out, "kernels", module->kernels);
    if (module->options) {
        put_list(out, "options", module->options);
    }
    if (module->headers && !put_headers(client, module->headers)) {
        return FAILED_ID;
    }
    struct iovec cubin = {(void *)module->cubin, module->cubin_size_bytes};
    return request_end(client, module->cubin ? &cubin : NULL);
}

// In the shortest form, since the daemon's cost grows with each JSON value.
static void put_dimensions(struct buffer *out, const char *key, const uint32_t sizes[3])
{
    if (sizes[1] <= 1 && sizes[2] <= 1) {
        json_put_unsigned(out, key, sizes[0]);
        return;
    }
    json_begin_array(out, key);
    json_put_unsigned(out, NULL, sizes[0]);
    json_put_unsigned(out, NULL, max_u64(sizes[1], 1));
    if (sizes[2] > 1) {
        json_put_unsigned(out, NULL, sizes[2]);
    }
    json_end_array(out);
}

grd_id grd_launch(grd_client *client, const struct grd_launch *launch, enum grd_mode mode)
{
    if (!request_begin_task(client, "launch", mode) ||
        !request_put_id(client, "module", launch->module) ||
        !request_put_string(client, "kernel", launch->kernel)) {
        return FAILED_ID;
    }
    struct buffer *out = &client->request;
    put_dimensions(out, "grid", launch->grid);
    put_dimensions(out, "block", launch->block);
    if (launch->shared_bytes) {
        json_put_unsigned(out, "shared", launch->shared_bytes);
    }
    request_put_device(client, launch->device);
    if (launch->timeout_ms) {
        json_put_unsigned(out, "timeout_ms", launch->timeout_ms);
    }
    json_begin_array(out, "args");
    for (size_t i = 0; i < launch->argument_count; i++) {
        if (!value_put(client, NULL, &launch->arguments[i])) {
            return FAILED_ID;
        }
    }
    json_end_array(out);
    return request_end(client, NULL);
}
