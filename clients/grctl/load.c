#include "clients/grctl/load.h"

#include "base/allocate.h"

#include <math.h>
#include <stdlib.h>

static double growth(const cJSON *now, const cJSON *earlier, const char *key)
{
    uint64_t count = number_of(now, key);
    return (double)(count - min_u64(count, number_of(earlier, key)));
}

static void add_figure(cJSON *object, const char *key, double value)
{
    cJSON_AddNumberToObject(object, key, round(value * 1e3) / 1e3);
}

// The daemon keeps its lists in order, so the search starts after the last match.
static const cJSON *find_match(const cJSON *list, const cJSON *last_match, const cJSON *item,
                               const char *identity)
{
    const cJSON *first = list ? list->child : NULL;
    const cJSON *start = last_match && last_match->next ? last_match->next : first;
    const cJSON *other = start;
    while (other && !cJSON_Compare(json_get(other, identity), json_get(item, identity), true)) {
        other = other->next ? other->next : first;
        other = other == start ? NULL : other;
    }
    return other;
}

void load_measure(cJSON *status, const cJSON *earlier)
{
    static const struct {
        const char *key;
        const char *identity;
        const char *counter;
        double most;
    } lists[] = {
        {"devices", "id", "busy_us", 1},
        {"users", "name", "device_time_us", INFINITY},
        {"clients", "id", "device_time_us", INFINITY},
    };
    double elapsed_us = fmax(growth(status, earlier, "uptime_us"), 1);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const cJSON *list = json_get(status, lists[i].key);
        const cJSON *last_match = NULL;
        cJSON *item;
        cJSON_ArrayForEach(item, list) {
            const cJSON *match =
                find_match(json_get(earlier, lists[i].key), last_match, item, lists[i].identity);
            last_match = match ? match : last_match;
            add_figure(item, "load",
                       fmin(growth(item, match, lists[i].counter) / elapsed_us, lists[i].most));
        }
    }
    cJSON *tasks = cJSON_GetObjectItemCaseSensitive(status, "tasks");
    add_figure(tasks, "rate", growth(tasks, json_get(earlier, "tasks"), "done") / elapsed_us * 1e6);
}

struct ranked {
    cJSON *item;
    double load;
    size_t position;
};

static int compare_ranks(const void *left_item, const void *right_item)
{
    const struct ranked *left = left_item;
    const struct ranked *right = right_item;
    if (left->load != right->load) {
        return left->load > right->load ? -1 : 1;
    }
    return (left->position > right->position) - (left->position < right->position);
}

void load_sort(cJSON *status, const char *key)
{
    cJSON *list = cJSON_GetObjectItemCaseSensitive(status, key);
    size_t count = (size_t)cJSON_GetArraySize(list);
    struct ranked *ranks = allocate_array(count, sizeof(*ranks));
    for (size_t i = 0; i < count; i++) {
        cJSON *item = cJSON_DetachItemFromArray(list, 0);
        ranks[i] = (struct ranked){item, cJSON_GetNumberValue(json_get(item, "load")), i};
    }
    qsort(ranks, count, sizeof(*ranks), compare_ranks);
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(list, ranks[i].item);
    }
    free(ranks);
}
