#include "clients/grctl/table.h"

#include "base/allocate.h"
#include "base/text.h"
#include "clients/grctl/layout.h"
#include "clients/grctl/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#define GAP 2
#define MAX_CELL_WIDTH 32
#define ELLIPSIS "..."
// Prose with less room than this beside its row goes below it.
#define MIN_PROSE_WIDTH 40
#define PROSE_INDENT 4

void table_init(struct table *table, const struct column *columns, size_t column_count)
{
    *table = (struct table){.columns = columns, .column_count = column_count};
    for (size_t i = 0; i < column_count; i++) {
        table_add(table, "%s", columns[i].heading);
    }
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = allocate_format_list(format, arguments);
    va_end(arguments);

    struct buffer cell = {0};
    text_append_printable(&cell, text);
    bool is_last = (table->cell_count + 1) % table->column_count == 0;
    if (!is_last && layout_width(buffer_string(&cell)) > MAX_CELL_WIDTH) {
        cell.size = layout_fit(buffer_string(&cell), MAX_CELL_WIDTH - strlen(ELLIPSIS));
        buffer_append_string(&cell, ELLIPSIS);
    }
    table->cells = reallocate_array(table->cells, table->cell_count + 1, sizeof(*table->cells));
    table->cells[table->cell_count++] = allocate_string(buffer_string(&cell));
    buffer_fini(&cell);
    free(text);
}

void table_skip(struct table *table)
{
    table_add(table, "%s", "");
}

static bool has_number(const cJSON *object, const char *key)
{
    return cJSON_IsNumber(json_get(object, key));
}

void table_add_text(struct table *table, const cJSON *object, const char *key)
{
    table_add(table, "%s", text_of(object, key));
}

void table_add_number(struct table *table, const cJSON *object, const char *key)
{
    if (has_number(object, key)) {
        table_add(table, "%" PRIu64, number_of(object, key));
    } else {
        table_skip(table);
    }
}

void table_add_size(struct table *table, const cJSON *object, const char *key)
{
    table_add(table, "%s", has_number(object, key) ? text_size(number_of(object, key)).text : "");
}

void table_add_duration(struct table *table, const cJSON *object, const char *key)
{
    table_add(table, "%s",
              has_number(object, key) ? describe_duration(number_of(object, key)).text : "");
}

void table_add_percentage(struct table *table, const cJSON *object, const char *key)
{
    if (has_number(object, key)) {
        table_add(table, "%.0f%%", 100 * cJSON_GetNumberValue(json_get(object, key)));
    } else {
        table_skip(table);
    }
}

void table_add_place(struct table *table, const cJSON *object, const char *key)
{
    if (has_number(object, key)) {
        table_add_number(table, object, key);
    } else {
        table_add_text(table, object, key);
    }
}

// Gives 0 for a column that is left out.
static size_t measure_column(const struct table *table, size_t column)
{
    size_t width = 0;
    for (size_t i = column + table->column_count; i < table->cell_count; i += table->column_count) {
        width = max_u64(width, layout_width(table->cells[i]));
    }
    bool is_left_out = width == 0 && table->columns[column].style & COLUMN_OPTIONAL;
    return is_left_out ? 0 : max_u64(max_u64(width, 1), layout_width(table->cells[column]));
}

static void print_row(struct buffer *out, const struct table *table, char *const *cells,
                      const size_t *widths, size_t room)
{
    size_t start = 0;   // of the column
    size_t printed = 0; // padding waits for the next cell, so that no line ends in spaces
    for (size_t i = 0; i < table->column_count; i++) {
        if (widths[i] == 0) {
            continue;
        }
        unsigned style = table->columns[i].style;
        const char *text = *cells[i] || cells == table->cells ? cells[i] : "-";
        size_t width = layout_width(text);
        size_t position = start + (style & COLUMN_NUMBER ? widths[i] - width : 0);
        if (style & COLUMN_PROSE && position + MIN_PROSE_WIDTH > room) {
            buffer_append_string(out, "\n");
            printed = 0;
            position = PROSE_INDENT;
        }
        buffer_format(out, "%*s", (int)(position - printed), "");
        layout_wrap(out, text, position, style & COLUMN_PROSE ? room : SIZE_MAX);
        printed = position + width;
        start += widths[i] + GAP;
    }
    buffer_append_string(out, "\n");
}

void table_finish(struct table *table, struct buffer *out)
{
    size_t room = layout_room(STDOUT_FILENO).columns;
    size_t *widths = allocate_array(table->column_count, sizeof(*widths));
    for (size_t i = 0; i < table->column_count; i++) {
        widths[i] = measure_column(table, i);
    }
    for (size_t i = 0; i < table->cell_count; i += table->column_count) {
        print_row(out, table, &table->cells[i], widths, room);
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        free(table->cells[i]);
    }
    free(table->cells);
    free(widths);
}
