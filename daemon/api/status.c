#include "daemon/api/status.h"

#include "base/allocate.h"
#include "daemon/api/events.h"
#include "daemon/api/fault.h"
#include "daemon/api/request.h"
#include "daemon/compile/confine.h"

#include <stdlib.h>
#include <unistd.h>

#define DEFAULT_DAG_LIMIT 256

const char *const priority_names[PRIORITY_COUNT] = {"low", "normal", "high"};
const char *const restart_reason_names[RESTART_REASON_COUNT] = {"fault", "timeout", "upgrade"};

void status_put_devices(const struct sched *sched, struct buffer *out)
{
    json_begin_array(out, "devices");
    for (unsigned i = 0; i < sched->engine_count; i++) {
        const struct engine *engine = &sched->engines[i];
        const struct device_info *info = &engine->device->info;
        const char *failure = engine->device->ops->failure(engine->device);
        json_begin_object(out, NULL);
        json_put_unsigned(out, "id", i);
        json_put_string(out, "kind", info->kind);
        json_put_string(out, "name", info->name);
        if (info->uuid[0]) {
            json_put_string(out, "uuid", info->uuid);
        }
        json_put_string(out, "architecture", info->architecture);
        json_put_unsigned(out, "multiprocessors", info->multiprocessors);
        json_put_unsigned(out, "max_threads", info->max_threads);
        json_put_unsigned(out, "max_shared", info->max_shared);
        json_put_unsigned(out, "memory_total", sched->memory.pools[i].budget_bytes);
        json_put_unsigned(out, "memory_used", sched->memory.pools[i].block_bytes);
        json_put_unsigned(out, "streams", engine->stream_count);
        json_put_unsigned(out, "busy_streams", engine->busy_streams);
        json_put_unsigned(out, "busy_us", engine->busy_ns / NS_PER_US);
        if (failure) {
            json_put_string(out, "failure", failure);
        }
        json_end_object(out);
    }
    json_end_array(out);
}

void status_put_place(struct buffer *out, const char *key, unsigned place, unsigned host)
{
    if (place == host) {
        json_put_string(out, key, "host");
    } else {
        json_put_unsigned(out, key, place);
    }
}

static void put_host(const struct api *api, struct buffer *out)
{
    const struct memory *memory = &api->options.sched->memory;
    const struct pool *pool = &memory->pools[memory->device_count];
    json_begin_object(out, "host");
    json_put_unsigned(out, "memory_total", pool->budget_bytes);
    json_put_unsigned(out, "memory_used", pool->block_bytes + api->buffer_bytes);
    json_put_unsigned(out, "buffers", api->buffer_bytes);
    json_end_object(out);
}

static void put_link(const struct links *links, unsigned from, unsigned to, struct buffer *out)
{
    bool is_direct = links_are_direct(links, from, to);
    double rate =
        is_direct ? links->rates[from][to]
                  : 1 / (1 / links->rates[from][links->host] + 1 / links->rates[links->host][to]);
    json_begin_object(out, NULL);
    status_put_place(out, "from", from, links->host);
    status_put_place(out, "to", to, links->host);
    json_put_double(out, "bandwidth", rate);
    json_put_flag(out, "direct", is_direct);
    json_end_object(out);
}

static void put_links(const struct links *links, struct buffer *out)
{
    json_begin_array(out, "links");
    for (unsigned from = 0; from <= links->host; from++) {
        for (unsigned to = 0; to <= links->host; to++) {
            if (from != to) {
                put_link(links, from, to, out);
            }
        }
    }
    json_end_array(out);
}

static void put_client(const struct client *client, struct buffer *out)
{
    json_begin_object(out, NULL);
    json_put_unsigned(out, "id", client->number);
    json_put_string(out, "name", client->name);
    json_put_string(out, "user", client->user);
    if (client->peer.is_local) {
        json_put_unsigned(out, "pid", (uint64_t)client->peer.pid);
    } else {
        json_put_null(out, "pid");
    }
    json_put_string(out, "priority", priority_names[client->entity.priority]);
    json_put_unsigned(out, "memory", account_used_bytes(client->account));
    json_put_unsigned(out, "device_time_us", client->entity.device_time_ns / NS_PER_US);
    json_put_unsigned(out, "tasks", client->entity.task_count);
    json_end_object(out);
}

static void put_library(struct buffer *out, const char *name, const char *version)
{
    if (version) {
        json_put_string(out, name, version);
    } else {
        json_put_null(out, name);
    }
}

bool serve_status(struct request *request, struct error *error)
{
    (void)error;
    const struct api *api = request->client->api;
    const struct task_counts *counts = &api->options.sched->counts;
    struct buffer *out = reply_begin(request->client, request->id);
    json_put_string(out, "version", GRD_VERSION);
    json_put_unsigned(out, "pid", (uint64_t)getpid());
    json_put_unsigned(out, "uptime_us", (clock_now_ns() - api->started_ns) / NS_PER_US);
    json_put_unsigned(out, "faults", counts->faults);
    faults_put(request->client, out);
    json_put_unsigned(out, "restarts",
                      api->restarts[RESTART_FAULT] + api->restarts[RESTART_TIMEOUT] +
                          api->restarts[RESTART_UPGRADE]);
    json_begin_object(out, "restarts_by_reason");
    for (size_t i = 0; i < RESTART_REASON_COUNT; i++) {
        json_put_unsigned(out, restart_reason_names[i], api->restarts[i]);
    }
    json_end_object(out);
    json_put_flag(out, "draining", api->drain_until_ns);
    json_put_flag(out, "compilers_confined", compiler_can_confine());
    json_begin_object(out, "libraries");
    put_library(out, "cuda", api->options.driver_version);
    put_library(out, "nvrtc", compiler_nvrtc_version(api->options.compiler));
    json_end_object(out);
    json_begin_array(out, "clients");
    list_each(client, &api->clients, struct client, in_api) {
        if (client->name && !client->is_dismissed &&
            client_may_see(request->client, client_user(client))) {
            put_client(client, out);
        }
    }
    json_end_array(out);
    users_put(request->client, out);
    limits_put(out, "limits_reached", api->limits_reached, LIMIT_COUNT);
    status_put_devices(api->options.sched, out);
    put_host(api, out);
    put_links(&api->options.sched->links, out);
    json_begin_object(out, "tasks");
    json_put_unsigned(out, "queued", counts->unfinished - counts->running);
    json_put_unsigned(out, "running", counts->running);
    json_put_unsigned(out, "done", counts->done);
    json_put_unsigned(out, "failed", counts->failed);
    json_end_object(out);
    reply_end(request->client, request->is_quiet);
    return true;
}

bool serve_properties(struct request *request, struct error *error)
{
    static const char *const axis_names[3][2] = {{"max_grid_x", "max_block_x"},
                                                 {"max_grid_y", "max_block_y"},
                                                 {"max_grid_z", "max_block_z"}};
    unsigned device = 0;
    if (!request_read_device(request, &device, error)) {
        return FAIL_AT(error, "properties: ");
    }
    const struct device_info *info = &request->client->entity.sched->engines[device].device->info;
    struct buffer *out = reply_begin(request->client, request->id);
    json_begin_object(out, "properties");
    for (size_t axis = 0; axis < 3; axis++) {
        json_put_unsigned(out, axis_names[axis][0], info->max_grid[axis]);
        json_put_unsigned(out, axis_names[axis][1], info->max_block[axis]);
    }
    for (const struct device_property *property = info->properties; property->name; property++) {
        json_put_unsigned(out, property->name, property->value);
    }
    json_end_object(out);
    reply_end(request->client, request->is_quiet);
    return true;
}

static int compare_age(const void *left, const void *right)
{
    uint64_t left_number = (*(const struct work *const *)left)->task.node.number;
    uint64_t right_number = (*(const struct work *const *)right)->task.node.number;
    return (left_number > right_number) - (left_number < right_number);
}

bool serve_dag(struct request *request, struct error *error)
{
    (void)error;
    struct client *client = request->client;
    const struct api *api = client->api;
    size_t limit = json_get_unsigned(request->json, "limit", DEFAULT_DAG_LIMIT);
    const struct work **works = allocate_array(limit + api->recent_count, sizeof(void *));
    size_t count = 0;
    const struct list *unfinished = &api->options.sched->tasks;
    for (struct list *link = unfinished->previous; link != unfinished && count < limit;
         link = link->previous) {
        works[count] = work_of(CONTAINER_OF(link, struct task, in_sched));
        count += client_may_see(client, works[count]->user);
    }
    list_each(work, &api->recent, struct work, pending.link) {
        works[count] = work;
        count += client_may_see(client, works[count]->user);
    }
    qsort(works, count, sizeof(void *), compare_age);

    struct buffer *out = reply_begin(client, request->id);
    json_begin_array(out, "tasks");
    for (size_t i = count - min_u64(count, limit); i < count; i++) {
        json_begin_object(out, NULL);
        work_put(api, works[i], out);
        json_end_object(out);
    }
    json_end_array(out);
    reply_end(client, request->is_quiet);
    free(works);
    return true;
}
