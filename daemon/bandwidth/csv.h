// Rows of a table as spreadsheets and editors save it: in UTF-8, or UTF-16 with a byte order mark,
// with any kind of line end, and with cells that may be quoted.
#pragma once

#include "base/buffer.h"
#include "protocol/error.h"

#define CSV_MAX_CELLS 64

// A position in a text. A copy of it can read the same row again.
struct csv_reader {
    const char *rest;
    unsigned line; // how many have been passed
    char delimiter;
};

struct csv_row {
    unsigned line;     // on which it begins, counted from 1
    size_t cell_count; // up to the last that is not empty
    size_t starts[CSV_MAX_CELLS];
    struct buffer text; // the caller frees it
};

// Reads a file as UTF-8 text, which the caller frees even if it fails.
bool csv_load(const char *path, struct buffer *text, struct error *error);

// Reads a row, which may be empty, and moves on even if that fails. There is text left.
bool csv_read_row(struct csv_reader *reader, struct csv_row *row, struct error *error);

// Without quotes and the spaces around it. Empty beyond the row's end.
const char *csv_cell(const struct csv_row *row, size_t index);
