// /metrics, in Prometheus's text format. docs/metrics.md lists them. No label comes from a client.
#include "base/text.h"
#include "daemon/api/stats.h"
#include "daemon/api/status.h"

#include <stdio.h>

#define MAX_USERS_SHOWN 1024

struct page {
    const struct api *api;
    uid_t viewer;
    bool is_admin;
    struct buffer *out;
    const char *name; // of the family in hand
    bool has_labels;  // the sample in hand
};

struct family {
    const char *name;
    const char *help;
};

static void begin_family(struct page *page, const char *name, const char *help)
{
    const char *ending = strrchr(name, '_');
    bool is_counter = ending && strcmp(ending, "_total") == 0;
    page->name = name;
    buffer_format(page->out, "# HELP grd_%s %s\n# TYPE grd_%s %s\n", name, help, name,
                  is_counter ? "counter" : "gauge");
}

static void put_label(struct page *page, const char *key, const char *value)
{
    struct buffer printable = {0};
    text_append_printable(&printable, value);
    if (page->has_labels) {
        buffer_format(page->out, ",%s=\"", key);
    } else {
        buffer_format(page->out, "grd_%s{%s=\"", page->name, key);
    }
    for (const char *at = buffer_string(&printable); *at; at++) {
        buffer_append_string(page->out, *at == '"' || *at == '\\' ? "\\" : "");
        buffer_append(page->out, at, 1);
    }
    buffer_append_string(page->out, "\"");
    page->out->failed |= printable.failed;
    page->has_labels = true;
    buffer_fini(&printable);
}

static void put_number_label(struct page *page, const char *key, unsigned number)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", number);
    put_label(page, key, text);
}

// Ends a sample. In a family of seconds, the value is given in nanoseconds.
static void put_value(struct page *page, uint64_t value)
{
    if (page->has_labels) {
        buffer_append_string(page->out, "} ");
    } else {
        buffer_format(page->out, "grd_%s ", page->name);
    }
    if (strstr(page->name, "_seconds")) {
        buffer_format(page->out, "%ju.%09ju\n", value / NS_PER_S, value % NS_PER_S);
    } else {
        buffer_format(page->out, "%ju\n", value);
    }
    page->has_labels = false;
}

static void put_single(struct page *page, const char *name, const char *help, uint64_t value)
{
    begin_family(page, name, help);
    put_value(page, value);
}

static void put_labelled(struct page *page, const char *key, const char *label, uint64_t value)
{
    put_label(page, key, label);
    put_value(page, value);
}

static void put_daemon(struct page *page)
{
    const struct api *api = page->api;
    const struct task_counts *counts = &api->options.sched->counts;
    begin_family(page, "build_info", "The version of grd.");
    put_labelled(page, "version", GRD_VERSION, 1);
    put_single(page, "uptime_seconds", "Since the daemon started, across restarts in place.",
               clock_now_ns() - api->started_ns);
    put_single(page, "ready", "Whether a new client's work could run, as in /healthz.",
               !api_ailment(api));
    begin_family(page, "restarts_total", "Restarts in place.");
    for (size_t i = 0; i < RESTART_REASON_COUNT; i++) {
        put_labelled(page, "reason", restart_reason_names[i], api->restarts[i]);
    }
    put_single(page, "faults_total", "Tasks that have ended in a fault.", counts->faults);
    put_single(page, "clients", "Connected clients.", api->holdings[LIMIT_CLIENTS]);
    begin_family(page, "tasks", "Unfinished tasks.");
    put_labelled(page, "state", "queued", counts->unfinished - counts->running);
    put_labelled(page, "state", "running", counts->running);
    begin_family(page, "tasks_finished_total", "Tasks that have ended.");
    put_labelled(page, "state", "done", counts->done);
    put_labelled(page, "state", "failed", counts->failed);
    put_single(page, "queue_memory_bytes", "Unfinished requests and unsent output.",
               api->queue_bytes);
    put_single(page, "buffer_bytes", "Shared buffers.", api_host_pool(api)->outside_bytes);
    begin_family(page, "limits_reached_total", "How often each limit has taken effect.");
    for (size_t i = 0; i < LIMIT_COUNT; i++) {
        put_labelled(page, "limit", limit_names[i], api->limits_reached[i]);
    }
}

static void put_devices(struct page *page)
{
    static const struct family families[] = {
        {"device_up", "Whether the device can run work."},
        {"device_busy_seconds_total", "How long the device has had any task to run."},
        {"device_busy_streams", "Streams with work on them."},
    };
    const struct sched *sched = page->api->options.sched;
    begin_family(page, "device_info", "What each device is.");
    for (unsigned i = 0; i < sched->engine_count; i++) {
        const struct device_info *info = &sched->engines[i].device->info;
        put_number_label(page, "device", i);
        put_label(page, "kind", info->kind);
        put_label(page, "name", info->name);
        put_labelled(page, "uuid", info->uuid, 1);
    }
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(page, families[family].name, families[family].help);
        for (unsigned i = 0; i < sched->engine_count; i++) {
            const struct engine *engine = &sched->engines[i];
            uint64_t values[] = {!engine->device->ops->failure(engine->device), engine->busy_ns,
                                 engine->busy_streams};
            put_number_label(page, "device", i);
            put_value(page, values[family]);
        }
    }
}

static void put_place_label(struct page *page, unsigned place)
{
    if (place == page->api->options.sched->engine_count) {
        put_label(page, "device", "host");
    } else {
        put_number_label(page, "device", place);
    }
}

static void put_memory(struct page *page)
{
    static const struct family families[] = {
        {"memory_limit_bytes", "The memory that grd may use."},
        {"memory_used_bytes", "What arrays take, and on the host shared buffers too."},
        {"memory_reserved_bytes", "The same with what is kept for reuse."},
    };
    const struct memory *memory = &page->api->options.sched->memory;
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(page, families[family].name, families[family].help);
        for (unsigned place = 0; place <= memory->device_count; place++) {
            const struct pool *pool = &memory->pools[place];
            uint64_t values[] = {pool->budget_bytes, pool->block_bytes + pool->outside_bytes,
                                 pool->slab_bytes + pool->outside_bytes};
            put_place_label(page, place);
            put_value(page, values[family]);
        }
    }
}

static void put_traffic(struct page *page)
{
    static const struct family families[] = {
        {"traffic_operations_total", "Allocations, transfers and evictions."},
        {"traffic_bytes_total", "Their size."},
        {"traffic_seconds_total", "Their time: measured where timed, else estimated."},
    };
    const struct memory *memory = &page->api->options.sched->memory;
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(page, families[family].name, families[family].help);
        for (unsigned place = 0; place <= memory->device_count; place++) {
            for (size_t kind = 0; kind < traffic_kind_count(memory, place); kind++) {
                const struct traffic *traffic = &memory->pools[place].traffic[kind];
                uint64_t values[] = {traffic->count, traffic->bytes, traffic->time_ns};
                put_place_label(page, place);
                put_labelled(page, "kind", traffic_names[kind], values[family]);
            }
        }
    }
}

static void put_user(struct page *page, const struct user *user, size_t family)
{
    uint64_t values[] = {
        user->holdings[LIMIT_CLIENTS], quota_used_bytes(user), user->limits.memory,
        user->usage.pinned_bytes,      user->limits.weight,    user->tenant.device_time_ns,
    };
    put_label(page, "user", user->name);
    // Two accounts may have one name, and two samples must not have the same labels.
    if (!user_token_name(user->id)) {
        put_number_label(page, "uid", user->id);
    }
    put_value(page, values[family]);
}

static void put_users(struct page *page)
{
    static const struct family families[] = {
        {"user_clients", "A user's connected clients."},
        {"user_memory_bytes", "What counts towards its quota."},
        {"user_memory_limit_bytes", "Its quota; 0 for none."},
        {"user_pinned_bytes", "Its pinned arrays."},
        {"user_weight", "Its share of a busy device, against other users' weights."},
        {"user_device_seconds_total", "Its device time: measured where timed, else estimated."},
    };
    const struct user *first =
        page->is_admin ? page->api->users : user_known(page->api, page->viewer);
    for (size_t family = 0; family < COUNT_OF(families); family++) {
        begin_family(page, families[family].name, families[family].help);
        size_t count = 0;
        for (const struct user *user = first; user && count < MAX_USERS_SHOWN;
             user = page->is_admin ? user->hh.next : NULL) {
            if (user_is_of_note(user)) {
                put_user(page, user, family);
                count++;
            }
        }
    }
}

bool api_put_metrics(const struct api *api, struct peer peer, const char *token, struct buffer *out)
{
    struct page page = {.api = api, .viewer = peer.uid, .out = out};
    if (!peer.is_local && !user_id_of_token(api, token, &page.viewer)) {
        return false;
    }
    page.is_admin = user_is_admin(page.viewer, &peer);
    put_daemon(&page);
    put_devices(&page);
    put_memory(&page);
    put_traffic(&page);
    put_users(&page);
    return true;
}
