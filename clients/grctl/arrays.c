// `grctl arrays`, `grctl published` and `grctl unpublish`.
#include "base/text.h"
#include "clients/grctl/commands.h"
#include "clients/grctl/filter.h"
#include "clients/grctl/table.h"
#include "protocol/dtype.h"

#include <inttypes.h>
#include <math.h>

// Gives the count of elements.
static uint64_t add_shape(struct table *table, const cJSON *array)
{
    uint64_t count = 1;
    struct buffer shape = {0};
    const cJSON *lengths = json_get(array, "shape");
    const cJSON *length;
    cJSON_ArrayForEach(length, lengths) {
        buffer_format(&shape, "%s%" PRIu64, shape.size ? " x " : "", (uint64_t)length->valuedouble);
        count *= (uint64_t)length->valuedouble;
    }
    table_add(table, "%s", shape.size ? buffer_string(&shape) : "scalar");
    buffer_fini(&shape);
    return count;
}

static void add_flags(struct table *table, const cJSON *array)
{
    static const char *const names[] = {"writable", "keep", "pinned", "exportable"};
    struct buffer flags = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (json_get_flag(array, names[i])) {
            buffer_format(&flags, "%s%s", flags.size ? "," : "", names[i]);
        }
    }
    table_add(table, "%s", buffer_string(&flags));
    buffer_fini(&flags);
}

// A part is never rounded to none or to all.
static void append_part(struct buffer *out, uint64_t valid_bytes, uint64_t size_bytes)
{
    if (valid_bytes < size_bytes) {
        double percentage = 100 * (double)valid_bytes / (double)size_bytes;
        buffer_format(out, "(%.0f%%)", fmin(fmax(percentage, 1), 99));
    }
}

static void add_places(struct table *table, const cJSON *array)
{
    uint64_t size_bytes = number_of(array, "size");
    struct buffer places = {0};
    size_t device = 0;
    const cJSON *amounts = json_get(array, "devices");
    const cJSON *amount;
    cJSON_ArrayForEach(amount, amounts) {
        if (amount->valuedouble > 0) {
            buffer_format(&places, "%s%zu", places.size ? "," : "", device);
            append_part(&places, (uint64_t)amount->valuedouble, size_bytes);
        }
        device++;
    }
    if (number_of(array, "host")) {
        buffer_format(&places, "%shost", places.size ? "," : "");
        append_part(&places, number_of(array, "host"), size_bytes);
    }
    table_add(table, "%s", buffer_string(&places));
    buffer_fini(&places);
}

static void print_arrays(struct buffer *out, const cJSON *reply)
{
    static const struct column columns[] = {
        {"CLIENT", COLUMN_NUMBER},  {"ID", COLUMN_NUMBER},     {"USER", COLUMN_TEXT},
        {"DTYPE", COLUMN_TEXT},     {"SHAPE", COLUMN_TEXT},    {"SIZE", COLUMN_NUMBER},
        {"FLAGS", COLUMN_OPTIONAL}, {"NAME", COLUMN_OPTIONAL}, {"VALID ON", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *arrays = json_get(reply, "arrays");
    const cJSON *array;
    cJSON_ArrayForEach(array, arrays) {
        table_add_number(&table, array, "client");
        table_add_number(&table, array, "id");
        table_add_text(&table, array, "user");
        table_add_text(&table, array, "dtype");
        add_shape(&table, array);
        table_add_size(&table, array, "size");
        add_flags(&table, array);
        table_add_text(&table, array, "name");
        add_places(&table, array);
    }
    table_finish(&table, out);
    int listed = cJSON_GetArraySize(arrays);
    if (number_of(reply, "count") > (uint64_t)listed) {
        buffer_format(out, "These are the largest %d of %" PRIu64 "; see --count and --client.\n",
                      listed, number_of(reply, "count"));
    }
}

bool run_arrays(struct grctl *grctl)
{
    struct filter filter = {.count = 256, .max_count = 16384};
    if (!filter_read(&filter, grctl)) {
        return false;
    }
    struct buffer members = filter_members(&filter);
    return grctl_show(grctl, grctl_ask(grctl, "arrays", &members), print_arrays);
}

static void print_published(struct buffer *out, const cJSON *reply)
{
    static const struct column columns[] = {
        {"DTYPE", COLUMN_TEXT},  {"SHAPE", COLUMN_TEXT},     {"ORDER", COLUMN_TEXT},
        {"SIZE", COLUMN_NUMBER}, {"VERSION", COLUMN_NUMBER}, {"FLAGS", COLUMN_TEXT},
        {"USER", COLUMN_TEXT},   {"CLIENT", COLUMN_NUMBER},  {"NAME", COLUMN_TEXT},
    };
    struct table table;
    table_init(&table, columns, COUNT_OF(columns));
    const cJSON *arrays = json_get(reply, "arrays");
    const cJSON *array;
    cJSON_ArrayForEach(array, arrays) {
        enum dtype dtype = dtype_parse(text_of(array, "dtype"));
        table_add_text(&table, array, "dtype");
        uint64_t count = add_shape(&table, array);
        table_add_text(&table, array, "order");
        table_add(&table, "%s",
                  dtype == DTYPE_NONE ? "" : text_size(count * dtype_size(dtype)).text);
        table_add_number(&table, array, "version");
        add_flags(&table, array);
        table_add_text(&table, array, "user");
        table_add_number(&table, array, "client");
        table_add_text(&table, array, "name");
    }
    table_finish(&table, out);
}

bool run_published(struct grctl *grctl)
{
    return grctl_show(grctl, grctl_ask(grctl, "published", NULL), print_published);
}

bool run_unpublish(struct grctl *grctl)
{
    struct buffer members = {0};
    json_put_string(&members, "name", grctl->words[0]);
    return grctl_show(grctl, grctl_ask(grctl, "unpublish", &members), NULL);
}

void complete_published(struct completion *completion)
{
    if (!completion->key) {
        completion_offer_listed(completion, "published", NULL, "arrays", "name", "user");
    }
}
