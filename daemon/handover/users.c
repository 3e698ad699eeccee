// The records `user`, and `place` for what has been counted on a device or the host.
#include "daemon/api/stats.h"
#include "daemon/handover/loader.h"
#include "daemon/handover/saver.h"

static void save_user(struct saver *saver, const struct user *user)
{
    struct buffer *out = saver_begin(saver, "user");
    json_put_unsigned(out, "id", user->id);
    json_put_string(out, "name", user->name);
    user_limits_put(&user->overrides, false, out);
    save_time(saver, "device_time_us", user->tenant.device_time_ns);
    json_begin_array(out, "kernels");
    for (const struct kernel_time *kernel = user->kernel_times; kernel; kernel = kernel->hh.next) {
        json_begin_object(out, NULL);
        json_put_string(out, "name", kernel->name);
        json_put_unsigned(out, "count", kernel->count);
        save_time(saver, "time_us", kernel->time_ns);
        save_time(saver, "longest_us", kernel->longest_ns);
        json_end_object(out);
    }
    json_end_array(out);
    saver_end(saver, NULL);
}

void save_users(struct saver *saver, const struct api *api)
{
    for (const struct user *user = api->users; user; user = user->hh.next) {
        save_user(saver, user);
    }
}

void *load_user(struct loader *loader, const cJSON *record)
{
    struct user *user = user_find(loader->api, (uid_t)field_number(record, "id"),
                                  json_get_string(record, "name", ""));
    struct error error;
    loader_require(loader, user_limits_take(&user->overrides, record, &error), error.message);
    user_apply_limits(user);
    user->tenant.device_time_ns = field_time_ns(record, "device_time_us");
    const cJSON *fields = NULL;
    cJSON_ArrayForEach(fields, json_get(record, "kernels")) {
        struct kernel_time *kernel = kernel_time_find(user, json_get_string(fields, "name", ""));
        kernel->count = field_number(fields, "count");
        kernel->time_ns = field_time_ns(fields, "time_us");
        kernel->longest_ns = field_time_ns(fields, "longest_us");
    }
    return NULL;
}

void save_places(struct saver *saver, const struct sched *sched)
{
    for (unsigned place = 0; place <= sched->engine_count; place++) {
        const struct pool *pool = &sched->memory.pools[place];
        struct buffer *out = saver_begin(saver, "place");
        json_put_unsigned(out, "number", place);
        json_put_unsigned(out, "slabs_made", pool->slabs_made);
        if (place < sched->engine_count) {
            save_time(saver, "busy_us", sched->engines[place].busy_ns);
        }
        json_begin_object(out, "traffic");
        for (size_t kind = 0; kind < TRAFFIC_KIND_COUNT; kind++) {
            const struct traffic *traffic = &pool->traffic[kind];
            save_three(saver, traffic_names[kind], traffic->count,
                       min_u64(traffic->bytes, JSON_MAX_INTEGER), traffic->time_ns / NS_PER_US);
        }
        json_end_object(out);
        saver_end(saver, NULL);
    }
}

void *load_place(struct loader *loader, const cJSON *record)
{
    struct sched *sched = loader->sched;
    uint64_t place = field_number(record, "number");
    loader_require(loader, place <= sched->engine_count, "there is no such place");
    struct pool *pool = &sched->memory.pools[place];
    pool->slabs_made = field_number(record, "slabs_made");
    if (place < sched->engine_count) {
        sched->engines[place].busy_ns = field_time_ns(record, "busy_us");
    }
    for (size_t kind = 0; kind < TRAFFIC_KIND_COUNT; kind++) {
        const cJSON *three = json_get(json_get(record, "traffic"), traffic_names[kind]);
        pool->traffic[kind] = (struct traffic){item_number(three, 0), item_number(three, 1),
                                               item_number(three, 2) * NS_PER_US};
    }
    return NULL;
}
