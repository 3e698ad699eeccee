// Aligned columns for people. Cells are added row by row and made printable, since many hold names
// that clients chose.
#pragma once

#include "base/buffer.h"

struct column {
    const char *heading;
    bool is_number; // aligned to the right
};

struct table {
    const struct column *columns;
    size_t column_count;
    char **cells;
    size_t cell_count;
};

void table_init(struct table *table, const struct column *columns, size_t column_count);
void table_add(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);
// Prints the table and frees its cells.
void table_finish(struct table *table, struct buffer *out);
