// `grctl clients` and `grctl kick`.
#include "clients/grctl/commands.h"
#include "clients/grctl/status.h"
#include "clients/grctl/table.h"
#include "clients/grctl/units.h"

#include <inttypes.h>

void print_clients(struct buffer *out, const cJSON *status)
{
    static const struct column columns[] = {
        {"CLIENT", COLUMN_NUMBER},
        {"USER", COLUMN_TEXT},
        {"PID", COLUMN_NUMBER},
        {"PRIORITY", COLUMN_TEXT},
        {"LOAD", COLUMN_NUMBER | COLUMN_OPTIONAL},
        {"MEMORY", COLUMN_NUMBER},
        {"DEVICE TIME", COLUMN_NUMBER},
        {"TASKS", COLUMN_NUMBER},
        {"NAME", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *clients = json_get(status, "clients");
    const cJSON *client;
    cJSON_ArrayForEach(client, clients) {
        table_add_number(&table, client, "id");
        table_add_text(&table, client, "user");
        table_add_number(&table, client, "pid");
        table_add_text(&table, client, "priority");
        table_add_percentage(&table, client, "load");
        table_add_size(&table, client, "memory");
        table_add_duration(&table, client, "device_time_us");
        table_add_number(&table, client, "tasks");
        table_add_text(&table, client, "name");
    }
    table_finish(&table, out);
}

bool run_clients(struct grctl *grctl)
{
    cJSON *status = grctl_ask(grctl, "status", NULL);
    return grctl_show(grctl, reply_keep(status, GRD_LIST("clients")), print_clients);
}

static void print_kick(struct buffer *out, const cJSON *reply)
{
    buffer_format(out, "Disconnected client %" PRIu64 ".\n", number_of(reply, "client"));
}

bool run_kick(struct grctl *grctl)
{
    uint64_t client;
    if (!read_number(grctl, "CLIENT", grctl->words[0], 0, &client)) {
        return false;
    }
    struct buffer members = {0};
    json_put_unsigned(&members, "client", client);
    cJSON *reply = grctl_ask(grctl, "kick", &members);
    if (reply) {
        cJSON_AddNumberToObject(reply, "client", (double)client);
    }
    return grctl_show(grctl, reply, print_kick);
}

void complete_client(struct completion *completion)
{
    completion_offer_listed(completion, "status", NULL, "clients", "id", "name");
}
