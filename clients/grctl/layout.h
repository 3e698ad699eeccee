// Printable text, measured in a terminal's columns: a character may take none, one or two.
#pragma once

#include "base/buffer.h"

struct room {
    size_t columns;
    size_t rows;
};

// Of a terminal. Anything else has SIZE_MAX of each.
struct room layout_room(int descriptor);

size_t layout_width(const char *text);
// How many bytes of the text's first line fit in so many columns.
size_t layout_fit(const char *text, size_t columns);
// Appends a line that starts at column `indent`, broken at spaces to end by column `limit`. A word
// is never broken.
void layout_wrap(struct buffer *out, const char *text, size_t indent, size_t limit);
