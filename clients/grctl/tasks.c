// `grctl tasks` and `grctl cancel`.
#include "clients/grctl/commands.h"
#include "clients/grctl/filter.h"
#include "clients/grctl/table.h"
#include "clients/grctl/units.h"

#include <inttypes.h>

#define MAX_PARENTS_SHOWN 3

static void add_parents(struct table *table, const cJSON *parents)
{
    struct buffer text = {0};
    size_t count = 0;
    const cJSON *parent;
    cJSON_ArrayForEach(parent, parents) {
        if (count++ < MAX_PARENTS_SHOWN) {
            buffer_format(&text, "%s%" PRIu64, text.size ? "," : "", (uint64_t)parent->valuedouble);
        }
    }
    if (count > MAX_PARENTS_SHOWN) {
        buffer_format(&text, " +%zu", count - MAX_PARENTS_SHOWN);
    }
    table_add(table, "%s", buffer_string(&text));
    buffer_fini(&text);
}

static void add_time_between(struct table *table, uint64_t start_us, uint64_t end_us)
{
    table_add(table, "%s", describe_duration(end_us - min_u64(start_us, end_us)).text);
}

static void print_tasks(struct buffer *out, const cJSON *reply)
{
    static const struct column columns[] = {
        {"TASK", COLUMN_NUMBER},      {"CLIENT", COLUMN_NUMBER},
        {"STATE", COLUMN_TEXT},       {"PRIORITY", COLUMN_TEXT},
        {"DEVICE", COLUMN_NUMBER},    {"STREAM", COLUMN_NUMBER},
        {"AGE", COLUMN_NUMBER},       {"TOOK", COLUMN_NUMBER | COLUMN_OPTIONAL},
        {"PARENTS", COLUMN_OPTIONAL}, {"TAG", COLUMN_OPTIONAL},
        {"NAME", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *tasks = json_get(reply, "tasks");
    const cJSON *task;
    cJSON_ArrayForEach(task, tasks) {
        table_add_number(&table, task, "task");
        table_add_number(&table, task, "client");
        table_add_text(&table, task, json_get(task, "code") ? "code" : "state");
        table_add_text(&table, task, "priority");
        table_add_number(&table, task, "device");
        table_add_number(&table, task, "stream");
        add_time_between(&table, number_of(task, "queued_us"), number_of(reply, "uptime_us"));
        if (json_get(task, "end_us")) {
            add_time_between(&table, number_of(task, "start_us"), number_of(task, "end_us"));
        } else {
            table_skip(&table);
        }
        add_parents(&table, json_get(task, "parents"));
        table_add_text(&table, task, "tag");
        table_add_text(&table, task, "name");
    }
    table_finish(&table, out);
    int listed = cJSON_GetArraySize(tasks);
    if (number_of(reply, "count") > (uint64_t)listed) {
        buffer_format(out, "These are the oldest %d of %" PRIu64 "; see --count and --client.\n",
                      listed, number_of(reply, "count"));
    }
}

// How many unfinished tasks a list was taken from. A list with room to spare was whole, whatever
// has arrived since.
static uint64_t count_unfinished(const cJSON *tasks, const struct filter *filter,
                                 const cJSON *status)
{
    uint64_t listed = (uint64_t)cJSON_GetArraySize(tasks);
    uint64_t count = 0;
    const cJSON *clients = json_get(status, "clients");
    const cJSON *client;
    cJSON_ArrayForEach(client, clients) {
        if (!filter->has_client || filter->client == number_of(client, "id")) {
            count += number_of(client, "tasks");
        }
    }
    return listed < filter->count ? listed : max_u64(count, listed);
}

bool run_tasks(struct grctl *grctl)
{
    bool wants_all = grctl->options[OPTION_ALL];
    struct filter filter = TASK_FILTER;
    if (!filter_read(&filter, grctl)) {
        return false;
    }
    struct buffer members = filter_members(&filter);
    json_put_flag(&members, "unfinished", !wants_all);
    cJSON *reply = grctl_ask(grctl, "dag", &members);
    cJSON *status = reply ? grctl_ask(grctl, "status", NULL) : NULL;
    if (!status) {
        cJSON_Delete(reply);
        return false;
    }
    cJSON_AddNumberToObject(reply, "uptime_us", (double)number_of(status, "uptime_us"));
    if (!wants_all) {
        uint64_t count = count_unfinished(json_get(reply, "tasks"), &filter, status);
        cJSON_AddNumberToObject(reply, "count", (double)count);
    }
    cJSON_Delete(status);
    return grctl_show(grctl, reply, print_tasks);
}

static void print_cancel(struct buffer *out, const cJSON *reply)
{
    uint64_t count = number_of(reply, "cancelled");
    buffer_format(out, "Cancelled %" PRIu64 " task%s.\n", count, plural(count));
}

static void explain_too_late(struct grctl *grctl, uint64_t task, const char *code)
{
    grctl_fail(grctl, EXIT_REFUSED, "task %" PRIu64 " ", task);
    if (!code) {
        buffer_append_string(&grctl->complaint,
                             "is not waiting: it is on a device already, or has ended");
    } else if (strcmp(code, "cancelled") == 0) {
        buffer_append_string(&grctl->complaint,
                             "is cancelled already, and is listed until its parents have ended");
    } else {
        buffer_format(&grctl->complaint, "has failed already, with %s", code);
    }
}

bool run_cancel(struct grctl *grctl)
{
    const char *client = grctl->options[OPTION_CLIENT];
    if ((client != NULL) == (grctl->word_count == 1)) {
        return grctl_fail(grctl, EXIT_USAGE, "cancel needs either TASK or --client");
    }
    uint64_t number;
    if (!read_number(grctl, client ? "--client" : "TASK", client ? client : grctl->words[0], 0,
                     &number)) {
        return false;
    }
    struct buffer members = {0};
    json_put_unsigned(&members, client ? "client" : "task", number);
    cJSON *reply = grctl_ask(grctl, "cancel", &members);
    if (reply && !client && number_of(reply, "cancelled") == 0) {
        explain_too_late(grctl, number, json_get_string(reply, "code", NULL));
        cJSON_Delete(reply);
        return false;
    }
    return grctl_show(grctl, reply, print_cancel);
}

void complete_task(struct completion *completion)
{
    struct buffer members = {0};
    json_put_flag(&members, "unfinished", true);
    completion_offer_listed(completion, "dag", &members, "tasks", "task", "name");
}
