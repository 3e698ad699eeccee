// `grctl devices`: each device with its load, then the links between them and the host.
#include "base/allocate.h"
#include "base/clock.h"
#include "base/text.h"
#include "clients/grctl/commands.h"
#include "clients/grctl/load.h"
#include "clients/grctl/status.h"
#include "clients/grctl/table.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static void add_load(struct table *table, const cJSON *device)
{
    static const char full[] = "##########";
    static const char empty[] = "..........";
    if (!json_get(device, "load")) {
        table_skip(table);
        return;
    }
    double load = cJSON_GetNumberValue(json_get(device, "load"));
    int length = (int)lround(load * (double)strlen(full));
    table_add(table, "%.*s%s %3.0f%%", length, full, empty + length, 100 * load);
}

static void add_memory(struct table *table, const cJSON *place)
{
    table_add(table, "%s of %s", text_size(number_of(place, "memory_used")).text,
              text_size(number_of(place, "memory_total")).text);
}

void print_devices(struct buffer *out, const cJSON *status)
{
    static const struct column columns[] = {
        {"DEVICE", COLUMN_NUMBER},
        {"KIND", COLUMN_TEXT},
        {"LOAD", COLUMN_NUMBER | COLUMN_OPTIONAL},
        {"MEMORY", COLUMN_NUMBER},
        {"BUSY STREAMS", COLUMN_NUMBER},
        {"NAME", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *devices = json_get(status, "devices");
    const cJSON *device;
    cJSON_ArrayForEach(device, devices) {
        table_add_number(&table, device, "id");
        table_add_text(&table, device, "kind");
        add_load(&table, device);
        add_memory(&table, device);
        table_add(&table, "%" PRIu64 " of %" PRIu64, number_of(device, "busy_streams"),
                  number_of(device, "streams"));
        table_add_text(&table, device, "name");
    }
    table_add(&table, "host");
    table_skip(&table);
    table_skip(&table);
    add_memory(&table, json_get(status, "host"));
    table_skip(&table);
    table_skip(&table);
    table_finish(&table, out);

    cJSON_ArrayForEach(device, devices) {
        if (json_get(device, "failure")) {
            buffer_format(out, "Device %" PRIu64 " has failed: ", number_of(device, "id"));
            text_append_printable(out, text_of(device, "failure"));
            buffer_append_string(out, "\n");
        }
    }
}

// The host is the place after the last device.
static const cJSON *find_link(const cJSON *links, size_t from, size_t to, size_t host)
{
    const cJSON *link;
    cJSON_ArrayForEach(link, links) {
        if (json_get_unsigned(link, "from", host) == from &&
            json_get_unsigned(link, "to", host) == to) {
            return link;
        }
    }
    return NULL;
}

static void print_links(struct buffer *out, const cJSON *status)
{
    const cJSON *links = json_get(status, "links");
    size_t host = (size_t)cJSON_GetArraySize(json_get(status, "devices"));
    char(*headings)[32] = allocate_array(host + 1, sizeof(*headings));
    struct column *columns = allocate_array(host + 2, sizeof(*columns));
    columns[0] = (struct column){"GB/s FROM", COLUMN_NUMBER};
    for (size_t to = 0; to <= host; to++) {
        snprintf(headings[to], sizeof(*headings), to == host ? "TO HOST" : "TO %zu", to);
        columns[to + 1] = (struct column){headings[to], COLUMN_NUMBER};
    }

    struct table table;
    table_init(&table, columns, host + 2);
    bool has_detour = false;
    for (size_t from = 0; from <= host; from++) {
        table_add(&table, from == host ? "host" : "%zu", from);
        for (size_t to = 0; to <= host; to++) {
            const cJSON *link = find_link(links, from, to, host);
            if (!link) {
                table_skip(&table);
                continue;
            }
            bool is_direct = json_get_flag(link, "direct");
            table_add(&table, "%s%.1f", is_direct ? "" : "*",
                      cJSON_GetNumberValue(json_get(link, "bandwidth")));
            has_detour |= !is_direct;
        }
    }
    table_finish(&table, out);
    buffer_append_string(out, has_detour ? "* through the host\n" : "");
    free(columns);
    free(headings);
}

static void print_devices_and_links(struct buffer *out, const cJSON *status)
{
    print_devices(out, status);
    buffer_append_string(out, "\n");
    print_links(out, status);
}

bool run_devices(struct grctl *grctl)
{
    cJSON *earlier = grctl_ask(grctl, "status", NULL);
    if (!earlier) {
        return false;
    }
    nanosleep(&(struct timespec){.tv_nsec = LOAD_GLANCE_MS * NS_PER_MS}, NULL);
    cJSON *status = grctl_ask(grctl, "status", NULL);
    if (status) {
        load_measure(status, earlier);
    }
    cJSON_Delete(earlier);
    return grctl_show(grctl, reply_keep(status, GRD_LIST("devices", "host", "links")),
                      print_devices_and_links);
}
