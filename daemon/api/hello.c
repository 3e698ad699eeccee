// `hello`: who a client is. After a restart, a new connection can go on as an earlier client. That
// one waits for as long as the remnant of its old connection is open, and then for a grace period.
#include "base/allocate.h"
#include "daemon/api/fault.h"
#include "daemon/api/request.h"
#include "daemon/api/status.h"

#include <pwd.h>
#include <unistd.h>

static char *user_name(struct peer peer)
{
    if (!peer.is_local) {
        return allocate_string("token");
    }
    const struct passwd *entry = getpwuid(peer.uid);
    return entry ? allocate_string(entry->pw_name) : allocate_format("%u", (unsigned)peer.uid);
}

bool client_check_admin(const struct client *client, struct error *error)
{
    return client->is_admin || FAIL(error, ERROR_FORBIDDEN,
                                    "only root and the daemon's user may, over the Unix socket");
}

// Tells `listener` of the client that it is, or will be.
static void greet(struct client *listener, const struct client *client, bool is_quiet)
{
    const struct settings *settings = client_settings(client);
    struct buffer *out = reply_begin(listener, 0);
    json_put_unsigned(out, "protocol", PROTOCOL_VERSION);
    json_put_unsigned(out, "client", client->number);
    json_put_string(out, "resume", client->secret.text);
    json_put_unsigned(out, "accepted", client->next_id - 1);
    status_put_devices(client->entity.sched, out);
    json_begin_object(out, "limits");
    json_put_unsigned(out, "max_message", settings->max_message);
    json_put_unsigned(out, "max_queued", settings->max_queued);
    json_put_unsigned(out, "max_queued_bytes", settings->max_queued_bytes);
    json_end_object(out);
    reply_end(listener, is_quiet);
}

static void end_grace(struct alarm *grace)
{
    client_disconnect(CONTAINER_OF(grace, struct client, grace));
}

void client_lose_remnant(struct client *client)
{
    uint64_t grace_ns = client_settings(client)->resume_grace_ms * NS_PER_MS;
    client->channel = NULL;
    alarm_set(&client->grace, &client->api->alarms, clock_now_ns() + grace_ns, end_grace);
}

// One that still has a working connection has lost nothing to a restart. What was written to that
// connection cannot be sent again.
static bool may_resume(const struct client *client, const struct client *newcomer,
                       const char *secret)
{
    return client->name && !client->is_dismissed && !(client->channel && client->channel->adopt) &&
           client_user(client) == client_user(newcomer) &&
           secret_matches(client->secret.text, secret);
}

static bool resume(struct client *newcomer, const char *secret, struct error *error)
{
    struct api *api = newcomer->api;
    list_each(client, &api->clients, struct client, in_api) {
        if (!may_resume(client, newcomer, secret)) {
            continue;
        }
        if (client->channel) {
            client->channel->discard(client->channel);
        }
        alarm_cancel(&client->grace, &api->alarms);
        // The greeting goes before all that has waited.
        outbox_fini(&newcomer->outbox);
        greet(newcomer, client, false);
        struct message *greeting = outbox_take(&newcomer->outbox);
        client->outbox.has_failed |= !greeting;
        if (greeting) {
            outbox_add_first(&client->outbox, greeting);
        }
        client->peer = newcomer->peer;
        client->channel = newcomer->channel;
        client->channel->adopt(client->channel, client);
        newcomer->channel = NULL;
        newcomer->is_dismissed = true;
        client_touch(client);
        log_debug(LOG_API, "client %ju has resumed", client->number);
        return true;
    }
    return FAIL(error, ERROR_NOT_FOUND,
                "hello: there is no client to resume: its connection broke without a restart, it "
                "came back too late, or this is another daemon");
}

bool serve_hello(struct request *request, struct error *error)
{
    struct client *client = request->client;
    const cJSON *json = request->json;
    if (client->name || request->id != 0) {
        return FAIL(error, ERROR_BAD_REQUEST, "hello comes once, first, with id 0");
    }
    if (json_get(json, "resume")) {
        return resume(client, json_get_string(json, "resume", ""), error);
    }
    if (!client->peer.is_local &&
        !secret_matches(client->api->options.token, json_get_string(json, "token", ""))) {
        log_warning(LOG_API, "refused a TCP client whose token is missing or wrong");
        return FAIL(error, ERROR_UNAUTHORIZED,
                    "hello: \"token\" is missing or wrong; the daemon's token_file has it");
    }
    if (client->api->drain_until_ns) {
        return FAIL(error, ERROR_CANCELLED,
                    "hello: the daemon is draining, and takes no new client");
    }
    uid_t user = client_user(client);
    const char *execution = json_get_string(json, "execution", NULL);
    client->next_id = 1;
    client->name = allocate_string(json_get_string(json, "name", ""));
    client->user = user_name(client->peer);
    client->is_admin = user == 0 || user == geteuid();
    client->has_own_execution = execution != NULL;
    client->execution = execution && execution[0] == 's' ? EXECUTION_SYNC : EXECUTION_ASYNC;
    for (enum priority priority = 0; priority < PRIORITY_COUNT; priority++) {
        if (strcmp(json_get_string(json, "priority", ""), priority_names[priority]) == 0) {
            client->entity.priority = priority;
        }
    }
    log_debug(LOG_API, "client %ju is %s, of user %s", client->number, client->name, client->user);
    client->secret = secret_make();
    faults_greet(client);
    greet(client, client, request->is_quiet);
    return true;
}
