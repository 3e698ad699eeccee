// `grctl dag`: recent tasks as Graphviz DOT. Each device is a cluster, and each of its streams a
// cluster inside it; tasks that have no place yet stand outside.
#include "base/allocate.h"
#include "base/text.h"
#include "clients/grctl/commands.h"
#include "clients/grctl/filter.h"
#include "clients/grctl/units.h"

#include <inttypes.h>
#include <stdlib.h>

#define NOWHERE UINT64_MAX

struct node {
    uint64_t device;
    uint64_t stream;
    uint64_t number;
    const cJSON *task;
};

static int compare_numbers(uint64_t left, uint64_t right)
{
    return (left > right) - (left < right);
}

static int compare_by_number(const void *left, const void *right)
{
    return compare_numbers(((const struct node *)left)->number,
                           ((const struct node *)right)->number);
}

static int compare_by_place(const void *left_node, const void *right_node)
{
    const struct node *left = left_node;
    const struct node *right = right_node;
    int order = compare_numbers(left->device, right->device);
    order = order ? order : compare_numbers(left->stream, right->stream);
    return order ? order : compare_by_number(left, right);
}

// Adds a line to a quoted label, where Graphviz would act on backslashes and HTML entities.
static void append_label_line(struct buffer *out, const char *text)
{
    struct buffer printable = {0};
    text_append_printable(&printable, text);
    for (const char *at = buffer_string(&printable); *at; at++) {
        if (*at == '&') {
            buffer_append_string(out, "&amp;");
        } else {
            buffer_format(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        }
    }
    buffer_append_string(out, printable.size ? "\\n" : "");
    buffer_fini(&printable);
}

static const char *colour_of(const char *state)
{
    static const char *const colours[][2] = {
        {"running", "#fff3bf"}, {"done", "#d3f9d8"}, {"failed", "#ffc9c9"}};
    for (size_t i = 0; i < COUNT_OF(colours); i++) {
        if (strcmp(colours[i][0], state) == 0) {
            return colours[i][1];
        }
    }
    return "white";
}

static void print_node(struct buffer *out, const struct node *node, int indent)
{
    const cJSON *task = node->task;
    const char *state = text_of(task, "state");
    buffer_format(out, "%*st%" PRIu64 " [label=\"", indent, "", node->number);
    append_label_line(out, text_of(task, "name"));
    append_label_line(out, text_of(task, "tag"));
    buffer_format(out, "client %" PRIu64 ", id %" PRIu64 "\\n%s", number_of(task, "client"),
                  number_of(task, "id"), json_get_string(task, "code", state));
    if (json_get(task, "start_us") && json_get(task, "end_us")) {
        uint64_t duration_us = number_of(task, "end_us") - number_of(task, "start_us");
        buffer_format(out, " in %s", describe_duration(duration_us).text);
    }
    buffer_format(out, "\", fillcolor=\"%s\"];\n",
                  colour_of(json_get(task, "code") ? "failed" : state));
}

// Each of these prints the cluster that `node` starts, and gives the node after it.
static const struct node *print_stream(struct buffer *out, const struct node *node,
                                       const struct node *end)
{
    const struct node *first = node;
    buffer_format(out,
                  "        subgraph cluster_device%" PRIu64 "_stream%" PRIu64 " {\n"
                  "            label=\"stream %" PRIu64 "\";\n",
                  node->device, node->stream, node->stream);
    for (; node < end && node->device == first->device && node->stream == first->stream; node++) {
        print_node(out, node, 12);
    }
    buffer_append_string(out, "        }\n");
    return node;
}

static const struct node *print_device(struct buffer *out, const struct node *node,
                                       const struct node *end)
{
    uint64_t device = node->device;
    buffer_format(
        out, "    subgraph cluster_device%" PRIu64 " {\n        label=\"device %" PRIu64 "\";\n",
        device, device);
    while (node < end && node->device == device) {
        if (node->stream == NOWHERE) {
            print_node(out, node++, 8);
        } else {
            node = print_stream(out, node, end);
        }
    }
    buffer_append_string(out, "    }\n");
    return node;
}

// A parent that is too old to be listed gets no edge.
static void print_edges(struct buffer *out, struct node *nodes, size_t count)
{
    qsort(nodes, count, sizeof(*nodes), compare_by_number);
    for (size_t i = 0; i < count; i++) {
        const cJSON *parents = json_get(nodes[i].task, "parents");
        const cJSON *parent;
        cJSON_ArrayForEach(parent, parents) {
            struct node key = {.number = (uint64_t)parent->valuedouble};
            if (bsearch(&key, nodes, count, sizeof(*nodes), compare_by_number)) {
                buffer_format(out, "    t%" PRIu64 " -> t%" PRIu64 ";\n", key.number,
                              nodes[i].number);
            }
        }
    }
}

static void print_dag(struct buffer *out, const cJSON *reply)
{
    const cJSON *tasks = json_get(reply, "tasks");
    struct node *nodes = allocate_array((size_t)cJSON_GetArraySize(tasks), sizeof(*nodes));
    size_t count = 0;
    const cJSON *task;
    cJSON_ArrayForEach(task, tasks) {
        nodes[count++] = (struct node){
            .device = json_get_unsigned(task, "device", NOWHERE),
            .stream = json_get_unsigned(task, "stream", NOWHERE),
            .number = number_of(task, "task"),
            .task = task,
        };
    }
    qsort(nodes, count, sizeof(*nodes), compare_by_place);

    buffer_append_string(out, "digraph grd {\n"
                              "    graph [fontname=\"sans-serif\", color=\"#adb5bd\"];\n"
                              "    node [fontname=\"sans-serif\", shape=box, "
                              "style=\"rounded,filled\"];\n");
    for (const struct node *node = nodes, *end = nodes + count; node < end;) {
        if (node->device == NOWHERE) {
            print_node(out, node++, 4);
        } else {
            node = print_device(out, node, end);
        }
    }
    print_edges(out, nodes, count);
    buffer_append_string(out, "}\n");
    free(nodes);
}

bool run_dag(struct grctl *grctl)
{
    struct filter filter = TASK_FILTER;
    if (!filter_read(&filter, grctl)) {
        return false;
    }
    struct buffer members = filter_members(&filter);
    return grctl_show(grctl, grctl_ask(grctl, "dag", &members), print_dag);
}
