// `grctl restart` and `grctl drain`. The daemon replies to each once it is done.
#include "base/text.h"
#include "clients/grctl/grctl.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static bool accepts_restart(const struct arguments *arguments)
{
    return arguments->count == 0;
}

static grd_id request_restart(grd_client *client, const struct arguments *arguments)
{
    (void)arguments;
    return grd_request(client, "restart", NULL, GRD_WAIT);
}

static void print_restart(struct buffer *out, const cJSON *reply)
{
    buffer_append_string(out, "Restarted: grd ");
    text_append_printable(out, json_get_string(reply, "version", "?"));
    buffer_append_string(out, " is serving.\n");
}

const struct command restart_command = {
    .name = "restart",
    .usage = "",
    .help = "restart in place with the program and settings on disk",
    .accepts = accepts_restart,
    .request = request_restart,
    .print = print_restart,
};

// Gives milliseconds, or -1 for what is no duration that the daemon takes.
static int64_t parse_timeout(const char *text)
{
    static const struct {
        const char *name;
        double size_ms;
    } units[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"min", 60e3}, {"h", 3600e3}};

    char *unit;
    double amount = strtod(text, &unit);
    if (!isdigit((unsigned char)*text) || unit != text + strspn(text, "0123456789.")) {
        return -1;
    }
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double timeout_ms = round(amount * units[i].size_ms);
        if (strcmp(unit, units[i].name) == 0 && timeout_ms <= UINT32_MAX) {
            return (int64_t)timeout_ms;
        }
    }
    return -1;
}

static bool accepts_drain(const struct arguments *arguments)
{
    return arguments->count == 0 ||
           (arguments->count == 1 && parse_timeout(arguments->words[0]) >= 0);
}

static grd_id request_drain(grd_client *client, const struct arguments *arguments)
{
    char fields[64] = "{}";
    if (arguments->count) {
        snprintf(fields, sizeof(fields), "{\"timeout_ms\":%" PRId64 "}",
                 parse_timeout(arguments->words[0]));
    }
    return grd_request(client, "drain", fields, GRD_WAIT);
}

static void print_drain(struct buffer *out, const cJSON *reply)
{
    uint64_t count = json_get_unsigned(reply, "clients", 0);
    buffer_format(out, "grd is stopping: %" PRIu64 " %s cut off.\n", count,
                  count == 1 ? "client was" : "clients were");
}

const struct command drain_command = {
    .name = "drain",
    .usage = "[TIMEOUT]",
    .help = "stop once the clients have left, or after a time such as 30s",
    .accepts = accepts_drain,
    .request = request_drain,
    .print = print_drain,
};
