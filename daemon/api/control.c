#include "daemon/api/control.h"

#include "daemon/api/request.h"
#include "daemon/api/waiter.h"

bool serve_restart(struct request *request, struct error *error)
{
    struct client *client = request->client;
    if (!client_check_admin(client, error)) {
        return FAIL_AT(error, "restart: ");
    }
    log_info(LOG_API, "%s asks for a restart", client->user);
    waiter_add(request, OPERATION_RESTART, &client->api->restarters, "", UINT64_MAX);
    return true;
}

bool api_wants_restart(const struct api *api)
{
    return !list_is_empty(&api->restarters);
}

void api_refuse_restart(struct api *api, const struct error *error)
{
    list_each_safe(waiter, &api->restarters, struct waiter, link) {
        waiter_fail(waiter, error);
    }
}

void control_note_upgrade(struct api *api)
{
    list_each_safe(waiter, &api->restarters, struct waiter, link) {
        json_put_string(waiter_begin_reply(waiter), "version", GRD_VERSION);
        waiter_succeed(waiter);
    }
}

bool serve_kick(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct client *target =
        client_check_admin(client, error) ? client_of_request(request, error) : NULL;
    if (!target) {
        return FAIL_AT(error, "kick: ");
    }
    if (target == client) {
        return FAIL(error, ERROR_BAD_REQUEST, "kick: client %ju is this one", client->number);
    }
    log_info(LOG_API, "%s kicks client %ju (%s) of user %s", client->user, target->number,
             target->name, target->user);
    client_kick(target);
    reply_ok(client, request->id, request->is_quiet);
    return true;
}

bool serve_drain(struct request *request, struct error *error)
{
    struct client *client = request->client;
    struct api *api = client->api;
    if (!client_check_admin(client, error)) {
        return FAIL_AT(error, "drain: ");
    }
    uint64_t timeout_ms =
        json_get_unsigned(request->json, "timeout_ms", client_settings(client)->drain_timeout_ms);
    log_info(LOG_API, "%s asks to drain within %ju ms", client->user, timeout_ms);
    api->drain_until_ns = api->now_ns + timeout_ms * NS_PER_MS;
    waiter_add(request, OPERATION_DRAIN, &api->drainers, "", UINT64_MAX);
    return true;
}

bool api_wants_stop(const struct api *api)
{
    return api->is_drained;
}

static bool is_drainer(const struct client *client)
{
    list_each(waiter, &client->api->drainers, const struct waiter, link) {
        if (waiter->client == client) {
            return true;
        }
    }
    return false;
}

uint64_t control_step(struct api *api, uint64_t now_ns)
{
    if (!api->drain_until_ns || api->is_drained) {
        return UINT64_MAX;
    }
    size_t count = 0;
    list_each(client, &api->clients, const struct client, in_api) {
        bool is_at_work = !client->is_passive && (client->entity.task_count || !is_drainer(client));
        count += client->name && !client->is_dismissed && is_at_work;
    }
    if (count && now_ns < api->drain_until_ns) {
        return api->drain_until_ns;
    }
    api->is_drained = true;
    list_each_safe(waiter, &api->drainers, struct waiter, link) {
        json_put_unsigned(waiter_begin_reply(waiter), "clients", count);
        waiter_succeed(waiter);
    }
    return now_ns;
}
