// Aligned columns for people. Cells are added row by row and made printable, since many hold names
// that clients chose. An empty cell shows as "-". A long one is cut short, unless it is in the last
// column, so that one client's name cannot push every row aside.
#pragma once

#include "protocol/json.h"

enum column_style {
    COLUMN_TEXT = 0,
    COLUMN_NUMBER = 1 << 0,   // aligned to the right
    COLUMN_OPTIONAL = 1 << 1, // left out if all its cells are empty
    COLUMN_PROSE = 1 << 2,    // the last column: wrapped to a terminal's width
};

struct column {
    const char *heading;
    unsigned style;
};

struct table {
    const struct column *columns;
    size_t column_count;
    char **cells;
    size_t cell_count;
};

void table_init(struct table *table, const struct column *columns, size_t column_count);
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
void table_skip(struct table *table);

// Each adds a member of an object, or an empty cell if that is absent or null.
void table_add_text(struct table *table, const cJSON *object, const char *key);
void table_add_number(struct table *table, const cJSON *object, const char *key);
void table_add_size(struct table *table, const cJSON *object, const char *key);
void table_add_duration(struct table *table, const cJSON *object, const char *key);
void table_add_percentage(struct table *table, const cJSON *object, const char *key);
// A device's number, or "host".
void table_add_place(struct table *table, const cJSON *object, const char *key);

// Prints the table and frees its cells.
void table_finish(struct table *table, struct buffer *out);
