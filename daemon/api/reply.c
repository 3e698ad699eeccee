#include "daemon/api/client.h"

struct buffer *reply_begin(struct client *client, uint64_t id)
{
    struct buffer *out = outbox_begin(&client->outbox);
    json_put_unsigned(out, "id", id);
    json_put_flag(out, "ok", true);
    return out;
}

void reply_end(struct client *client, bool is_quiet)
{
    if (is_quiet) {
        outbox_discard(&client->outbox);
    } else {
        outbox_end(&client->outbox);
        client_touch(client);
    }
}

void reply_ok(struct client *client, uint64_t id, bool is_quiet)
{
    if (!is_quiet) {
        reply_begin(client, id);
        reply_end(client, false);
    }
}

struct buffer *reply_begin_error(struct client *client, const uint64_t *id,
                                 const struct error *error)
{
    struct buffer *out = outbox_begin(&client->outbox);
    if (id) {
        json_put_unsigned(out, "id", *id);
    } else {
        json_put_null(out, "id");
    }
    json_begin_object(out, "error");
    json_put_string(out, "code", error_code_name(error->code));
    json_put_string(out, "message", error->message);
    log_debug(LOG_API, "client %ju is told %s: %s", client->number, error_code_name(error->code),
              error->message);
    return out;
}

void reply_end_error(struct client *client)
{
    json_end_object(&client->outbox.batch);
    reply_end(client, false);
}

void reply_error(struct client *client, const uint64_t *id, const struct error *error)
{
    reply_begin_error(client, id, error);
    reply_end_error(client);
}
