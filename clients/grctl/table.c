#include "clients/grctl/table.h"

#include "base/allocate.h"
#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#define GAP 2

void table_init(struct table *table, const struct column *columns, size_t column_count)
{
    *table = (struct table){.columns = columns, .column_count = column_count};
    for (size_t i = 0; i < column_count; i++) {
        table_add(table, "%s", columns[i].heading);
    }
}

void table_add(struct table *table, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    text = allocated(length < 0 ? NULL : text);

    struct buffer cell = {0};
    text_append_printable(&cell, text);
    table->cells = reallocate_array(table->cells, table->cell_count + 1, sizeof(*table->cells));
    table->cells[table->cell_count++] = allocate_string(buffer_string(&cell));
    buffer_fini(&cell);
    free(text);
}

// In a terminal's columns. A character that the locale does not know counts as one.
static size_t measure(const char *text)
{
    size_t width = 0;
    for (const char *end = text + strlen(text); text < end;) {
        size_t size = text_character_size(text, (size_t)(end - text));
        wchar_t character;
        bool is_known = mbrtowc(&character, text, size, &(mbstate_t){0}) == size;
        width += is_known && wcwidth(character) >= 0 ? (size_t)wcwidth(character) : 1;
        text += size;
    }
    return width;
}

void table_finish(struct table *table, struct buffer *out)
{
    size_t *widths = allocate_array(table->column_count, sizeof(*widths));
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t *width = &widths[i % table->column_count];
        *width = max_u64(*width, measure(table->cells[i]));
    }
    for (size_t i = 0; i < table->cell_count; i++) {
        size_t column = i % table->column_count;
        int padding = (int)(widths[column] - measure(table->cells[i]));
        int before = table->columns[column].is_number ? padding : 0;
        buffer_format(out, "%*s%s", before, "", table->cells[i]);
        if (column + 1 < table->column_count) {
            buffer_format(out, "%*s", padding - before + GAP, "");
        } else {
            buffer_append_string(out, "\n");
        }
        free(table->cells[i]);
    }
    free(table->cells);
    free(widths);
}
