#include "daemon/api/stats.h"

#include "daemon/api/ranking.h"
#include "daemon/api/request.h"
#include "daemon/api/status.h"

#include <stdlib.h>

#define MAX_USER_KERNELS 512
#define MAX_NAME_SIZE 256
#define DEFAULT_LIMIT 32

const char *const traffic_names[TRAFFIC_KIND_COUNT] = {
#define X(constant, name) #name,
    TRAFFIC_KINDS(X)
#undef X
};

// The heavier first.
static int compare_kernels(const struct kernel_time *left, const struct kernel_time *right)
{
    int order = compare_u64(right->time_ns, left->time_ns);
    return order ? order : strcmp(left->name, right->name);
}

static int compare_items(const void *left, const void *right)
{
    return compare_kernels(*(const void *const *)left, *(const void *const *)right);
}

static void keep_first(struct user *user, size_t count)
{
    struct kernel_time *kernel = user->kernel_times;
    HASH_CLEAR(hh, user->kernel_times);
    for (struct kernel_time *next; kernel; kernel = next) {
        next = kernel->hh.next;
        if (HASH_COUNT(user->kernel_times) < count) {
            HASH_ADD_STR(user->kernel_times, name, kernel);
        } else {
            free(kernel);
        }
    }
}

struct kernel_time *kernel_time_find(struct user *user, const char *name)
{
    size_t size = strnlen(name, MAX_NAME_SIZE);
    struct kernel_time *kernel = NULL;
    HASH_FIND(hh, user->kernel_times, name, size, kernel);
    if (kernel) {
        return kernel;
    }
    if (HASH_COUNT(user->kernel_times) == MAX_USER_KERNELS) {
        HASH_SORT(user->kernel_times, compare_kernels);
        keep_first(user, MAX_USER_KERNELS / 2);
    }
    kernel = allocate(sizeof(*kernel) + size + 1);
    kernel->user = user;
    memcpy(kernel->name, name, size);
    HASH_ADD_STR(user->kernel_times, name, kernel);
    return kernel;
}

void kernel_times_note(struct user *user, const char *name, uint64_t time_ns)
{
    struct kernel_time *kernel = kernel_time_find(user, name);
    kernel->count++;
    kernel->time_ns += time_ns;
    kernel->longest_ns = max_u64(kernel->longest_ns, time_ns);
}

void kernel_times_clear(struct user *user)
{
    keep_first(user, 0);
}

static void put_kernels(const struct client *viewer, size_t limit, struct buffer *out)
{
    struct ranking ranking;
    ranking_init(&ranking, limit, compare_items);
    for (const struct user *user = NULL; (user = user_next_visible(viewer, user));) {
        for (const struct kernel_time *kernel = user->kernel_times; kernel;
             kernel = kernel->hh.next) {
            ranking_add(&ranking, kernel);
        }
    }
    ranking_sort(&ranking);
    json_begin_array(out, "kernels");
    for (size_t i = 0; i < ranking.count; i++) {
        const struct kernel_time *kernel = ranking.items[i];
        json_begin_object(out, NULL);
        json_put_string(out, "name", kernel->name);
        json_put_string(out, "user", kernel->user->name);
        json_put_unsigned(out, "count", kernel->count);
        json_put_unsigned(out, "time_us", kernel->time_ns / NS_PER_US);
        json_put_unsigned(out, "longest_us", kernel->longest_ns / NS_PER_US);
        json_end_object(out);
    }
    json_end_array(out);
    ranking_fini(&ranking);
}

static void put_traffic(const struct memory *memory, struct buffer *out)
{
    json_begin_array(out, "traffic");
    for (unsigned place = 0; place <= memory->device_count; place++) {
        for (size_t kind = 0; kind < traffic_kind_count(memory, place); kind++) {
            const struct traffic *traffic = &memory->pools[place].traffic[kind];
            json_begin_object(out, NULL);
            status_put_place(out, "place", place, memory->device_count);
            json_put_string(out, "kind", traffic_names[kind]);
            json_put_unsigned(out, "count", traffic->count);
            json_put_unsigned(out, "bytes", traffic->bytes);
            json_put_unsigned(out, "time_us", traffic->time_ns / NS_PER_US);
            json_end_object(out);
        }
    }
    json_end_array(out);
}

bool serve_stats(struct request *request, struct error *error)
{
    (void)error;
    struct client *client = request->client;
    struct buffer *out = reply_begin(client, request->id);
    put_kernels(client, json_get_unsigned(request->json, "limit", DEFAULT_LIMIT), out);
    put_traffic(client->account->memory, out);
    reply_end(client, request->is_quiet);
    return true;
}
