// `grctl stats`: where the time has gone since the daemon started, and which limits were reached.
#include "clients/grctl/commands.h"
#include "clients/grctl/filter.h"
#include "clients/grctl/table.h"
#include "clients/grctl/units.h"

#include <inttypes.h>

static void print_kernels(struct buffer *out, const cJSON *kernels)
{
    static const struct column columns[] = {
        {"DEVICE TIME", COLUMN_NUMBER}, {"LAUNCHES", COLUMN_NUMBER}, {"MEAN", COLUMN_NUMBER},
        {"LONGEST", COLUMN_NUMBER},     {"USER", COLUMN_TEXT},       {"KERNEL", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *kernel;
    cJSON_ArrayForEach(kernel, kernels) {
        uint64_t mean_us = number_of(kernel, "time_us") / max_u64(number_of(kernel, "count"), 1);
        table_add_duration(&table, kernel, "time_us");
        table_add_number(&table, kernel, "count");
        table_add(&table, "%s", describe_duration(mean_us).text);
        table_add_duration(&table, kernel, "longest_us");
        table_add_text(&table, kernel, "user");
        table_add_text(&table, kernel, "name");
    }
    table_finish(&table, out);
}

// What has never happened gets no row.
static void print_traffic(struct buffer *out, const cJSON *traffic)
{
    static const struct column columns[] = {
        {"DEVICE", COLUMN_NUMBER}, {"TRAFFIC", COLUMN_TEXT}, {"COUNT", COLUMN_NUMBER},
        {"SIZE", COLUMN_NUMBER},   {"TIME", COLUMN_NUMBER},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *row;
    cJSON_ArrayForEach(row, traffic) {
        if (number_of(row, "count")) {
            table_add_place(&table, row, "place");
            table_add_text(&table, row, "kind");
            table_add_number(&table, row, "count");
            table_add_size(&table, row, "bytes");
            table_add_duration(&table, row, "time_us");
        }
    }
    table_finish(&table, out);
}

static void print_limits(struct buffer *out, const cJSON *limits)
{
    static const struct column columns[] = {{"LIMIT", COLUMN_TEXT}, {"REACHED", COLUMN_NUMBER}};
    const cJSON *limit = limits ? limits->child : NULL;
    while (limit && limit->valuedouble == 0) {
        limit = limit->next;
    }
    if (!limit) {
        buffer_append_string(out, "No limit has been reached.\n");
        return;
    }
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    for (; limit; limit = limit->next) {
        uint64_t count = (uint64_t)limit->valuedouble;
        if (count) {
            table_add(&table, "%s", limit->string);
            table_add(&table, "%" PRIu64 " time%s", count, plural(count));
        }
    }
    table_finish(&table, out);
}

static void print_stats(struct buffer *out, const cJSON *reply)
{
    buffer_format(out, "Since grd started, %s ago:\n\n",
                  describe_duration(number_of(reply, "uptime_us")).text);
    print_kernels(out, json_get(reply, "kernels"));
    buffer_append_string(out, "\n");
    print_traffic(out, json_get(reply, "traffic"));
    buffer_append_string(out, "\n");
    print_limits(out, json_get(reply, "limits_reached"));
}

bool run_stats(struct grctl *grctl)
{
    struct filter filter = {.count = 10, .max_count = 1024};
    if (!filter_read(&filter, grctl)) {
        return false;
    }
    struct buffer members = filter_members(&filter);
    cJSON *reply = grctl_ask(grctl, "stats", &members);
    cJSON *status = reply ? grctl_ask(grctl, "status", NULL) : NULL;
    if (!status) {
        cJSON_Delete(reply);
        return false;
    }
    for (const char *const *key = GRD_LIST("uptime_us", "limits_reached"); *key; key++) {
        cJSON_AddItemToObject(reply, *key, cJSON_DetachItemFromObjectCaseSensitive(status, *key));
    }
    cJSON_Delete(status);
    return grctl_show(grctl, reply, print_stats);
}
