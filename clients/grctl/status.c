// `grctl status`: the daemon in a few lines, then tables of devices, recent faults and clients.
#include "base/text.h"
#include "clients/grctl/grctl.h"
#include "clients/grctl/table.h"

#include <inttypes.h>
#include <stdio.h>

struct duration_text {
    char text[32];
};

static struct duration_text describe_duration(uint64_t duration_us)
{
    static const struct {
        const char *name;
        double size_us;
    } units[] = {{"d", 86400e6}, {"h", 3600e6}, {"min", 60e6}, {"s", 1e6}, {"ms", 1e3}};

    struct duration_text result;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double amount = (double)duration_us / units[i].size_us;
        if (amount >= 1) {
            snprintf(result.text, sizeof(result.text), "%.1f %s", amount, units[i].name);
            return result;
        }
    }
    snprintf(result.text, sizeof(result.text), "%" PRIu64 " us", duration_us);
    return result;
}

static uint64_t number(const cJSON *object, const char *key)
{
    return json_get_unsigned(object, key, 0);
}

static void print_summary(struct buffer *out, const cJSON *status)
{
    const cJSON *tasks = json_get(status, "tasks");
    uint64_t restart_count = number(status, "restarts");
    buffer_format(out, "grd %s, pid %" PRIu64 ", up %s, %" PRIu64 " restart%s\n",
                  json_get_string(status, "version", "?"), number(status, "pid"),
                  describe_duration(number(status, "uptime_us")).text, restart_count,
                  restart_count == 1 ? "" : "s");
    buffer_format(out,
                  "Tasks: %" PRIu64 " queued, %" PRIu64 " running, %" PRIu64 " done, %" PRIu64
                  " failed (%" PRIu64 " by a fault)\n",
                  number(tasks, "queued"), number(tasks, "running"), number(tasks, "done"),
                  number(tasks, "failed"), number(status, "faults"));
    const cJSON *libraries = json_get(status, "libraries");
    const cJSON *library;
    cJSON_ArrayForEach(library, libraries) {
        buffer_format(out, "%s%s %s%s", library == libraries->child ? "Libraries: " : ", ",
                      library->string, cJSON_IsString(library) ? library->valuestring : "not found",
                      library->next ? "" : "\n");
    }
}

static void print_warnings(struct buffer *out, const cJSON *status)
{
    if (json_get_flag(status, "draining")) {
        buffer_append_string(
            out, "Draining: new clients are refused, and grd stops once the others have left\n");
    }
    if (cJSON_IsFalse(json_get(status, "compilers_confined"))) {
        buffer_append_string(out, "Warning: compilers are not confined, since Landlock is not "
                                  "available. Any client can read the daemon's files.\n");
    }
}

static void print_devices(struct buffer *out, const cJSON *devices)
{
    static const struct column columns[] = {
        {"DEVICE", true}, {"KIND", false},        {"NAME", false},
        {"MEMORY", true}, {"BUSY STREAMS", true}, {"STATE", false},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *device;
    cJSON_ArrayForEach(device, devices) {
        const char *failure = json_get_string(device, "failure", NULL);
        table_add(&table, "%" PRIu64, number(device, "id"));
        table_add(&table, "%s", json_get_string(device, "kind", ""));
        table_add(&table, "%s", json_get_string(device, "name", ""));
        table_add(&table, "%s of %s", text_size(number(device, "memory_used")).text,
                  text_size(number(device, "memory_total")).text);
        table_add(&table, "%" PRIu64 " of %" PRIu64, number(device, "busy_streams"),
                  number(device, "streams"));
        table_add(&table, "%s%s", failure ? "failed: " : "ready", failure ? failure : "");
    }
    table_finish(&table, out);
}

// Whose a fault was may be unknown, or not for this user to know.
static void print_faults(struct buffer *out, const cJSON *faults, uint64_t now_us)
{
    static const struct column columns[] = {
        {"FAULT", false}, {"AGO", true},   {"DEVICE", true}, {"USER", false},
        {"CLIENT", true}, {"NAME", false}, {"CAUSE", false},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *fault;
    cJSON_ArrayForEach(fault, faults) {
        uint64_t age_us = now_us - min_u64(now_us, number(fault, "time_us"));
        table_add(&table, "%s", json_get_string(fault, "code", ""));
        table_add(&table, "%s", describe_duration(age_us).text);
        table_add(&table, "%" PRIu64, number(fault, "device"));
        table_add(&table, "%s", json_get_string(fault, "user", "-"));
        if (json_get(fault, "client")) {
            table_add(&table, "%" PRIu64, number(fault, "client"));
        } else {
            table_add(&table, "-");
        }
        table_add(&table, "%s", json_get_string(fault, "name", "-"));
        table_add(&table, "%s", json_get_string(fault, "message", "-"));
    }
    table_finish(&table, out);
}

static void print_clients(struct buffer *out, const cJSON *clients)
{
    static const struct column columns[] = {
        {"CLIENT", true}, {"USER", false},       {"PID", true},   {"PRIORITY", false},
        {"MEMORY", true}, {"DEVICE TIME", true}, {"TASKS", true}, {"NAME", false},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *client;
    cJSON_ArrayForEach(client, clients) {
        table_add(&table, "%" PRIu64, number(client, "id"));
        table_add(&table, "%s", json_get_string(client, "user", ""));
        if (number(client, "pid")) {
            table_add(&table, "%" PRIu64, number(client, "pid"));
        } else {
            table_add(&table, "-");
        }
        table_add(&table, "%s", json_get_string(client, "priority", ""));
        table_add(&table, "%s", text_size(number(client, "memory")).text);
        table_add(&table, "%s", describe_duration(number(client, "device_time_us")).text);
        table_add(&table, "%" PRIu64, number(client, "tasks"));
        table_add(&table, "%s", json_get_string(client, "name", ""));
    }
    table_finish(&table, out);
}

static void print_status(struct buffer *out, const cJSON *status)
{
    print_summary(out, status);
    print_warnings(out, status);
    buffer_append_string(out, "\n");
    print_devices(out, json_get(status, "devices"));
    buffer_append_string(out, "\n");
    const cJSON *faults = json_get(status, "recent_faults");
    if (cJSON_GetArraySize(faults)) {
        print_faults(out, faults, number(status, "uptime_us"));
        buffer_append_string(out, "\n");
    }
    print_clients(out, json_get(status, "clients"));
}

static bool accepts_status(const struct arguments *arguments)
{
    return arguments->count == 0;
}

static grd_id request_status(grd_client *client, const struct arguments *arguments)
{
    (void)arguments;
    return grd_status(client, GRD_WAIT);
}

const struct command status_command = {
    .name = "status",
    .usage = "",
    .help = "show the daemon, its devices, faults and clients (the default)",
    .accepts = accepts_status,
    .request = request_status,
    .print = print_status,
};
