// `grctl published` and `grctl unpublish`.
#include "base/text.h"
#include "clients/grctl/grctl.h"
#include "clients/grctl/table.h"
#include "protocol/dtype.h"

#include <inttypes.h>

// Adds the cells of the type, shape, order and size.
static void add_layout(struct table *table, const cJSON *array)
{
    const char *name = json_get_string(array, "dtype", "");
    enum dtype dtype = dtype_parse(name);
    uint64_t count = 1;
    struct buffer shape = {0};
    const cJSON *lengths = json_get(array, "shape");
    const cJSON *length;
    cJSON_ArrayForEach(length, lengths) {
        buffer_format(&shape, "%s%" PRIu64, shape.size ? " x " : "", (uint64_t)length->valuedouble);
        count *= (uint64_t)length->valuedouble;
    }
    table_add(table, "%s", name);
    table_add(table, "%s", shape.size ? buffer_string(&shape) : "scalar");
    table_add(table, "%s", json_get_string(array, "order", ""));
    table_add(table, "%s", dtype == DTYPE_NONE ? "-" : text_size(count * dtype_size(dtype)).text);
    buffer_fini(&shape);
}

static void add_flags(struct table *table, const cJSON *array)
{
    static const char *const names[] = {"writable", "keep", "exportable"};
    struct buffer flags = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (json_get_flag(array, names[i])) {
            buffer_format(&flags, "%s%s", flags.size ? "," : "", names[i]);
        }
    }
    table_add(table, "%s", flags.size ? buffer_string(&flags) : "-");
    buffer_fini(&flags);
}

static void print_published(struct buffer *out, const cJSON *reply)
{
    // The name comes last, where a long one pushes nothing aside.
    static const struct column columns[] = {
        {"DTYPE", false}, {"SHAPE", false}, {"ORDER", false}, {"SIZE", true},  {"VERSION", true},
        {"FLAGS", false}, {"USER", false},  {"CLIENT", true}, {"NAME", false},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *arrays = json_get(reply, "arrays");
    const cJSON *array;
    cJSON_ArrayForEach(array, arrays) {
        add_layout(&table, array);
        table_add(&table, "%" PRIu64, json_get_unsigned(array, "version", 0));
        add_flags(&table, array);
        table_add(&table, "%s", json_get_string(array, "user", ""));
        if (json_get(array, "client")) {
            table_add(&table, "%" PRIu64, json_get_unsigned(array, "client", 0));
        } else {
            table_add(&table, "-");
        }
        table_add(&table, "%s", json_get_string(array, "name", ""));
    }
    table_finish(&table, out);
}

static bool accepts_published(const struct arguments *arguments)
{
    return arguments->count == 0;
}

static grd_id request_published(grd_client *client, const struct arguments *arguments)
{
    (void)arguments;
    return grd_published(client, GRD_WAIT);
}

const struct command published_command = {
    .name = "published",
    .usage = "",
    .help = "list the published arrays",
    .accepts = accepts_published,
    .request = request_published,
    .print = print_published,
};

static void print_nothing(struct buffer *out, const cJSON *reply)
{
    (void)out;
    (void)reply;
}

static bool accepts_unpublish(const struct arguments *arguments)
{
    return arguments->count == 1;
}

static grd_id request_unpublish(grd_client *client, const struct arguments *arguments)
{
    return grd_unpublish(client, arguments->words[0], GRD_WAIT);
}

const struct command unpublish_command = {
    .name = "unpublish",
    .usage = "NAME",
    .help = "withdraw a published array's name",
    .accepts = accepts_unpublish,
    .request = request_unpublish,
    .print = print_nothing,
};
