// The transfer rows: every variant moves the same bytes up and then down, and is timed alike.
#pragma once

#include "base/common.h"

// Each returns once all the bytes have arrived. `down` gives what `up` took.
struct carrier {
    void *context;
    void (*up)(void *context, const char *data, size_t size);
    void (*down)(void *context, char *data, size_t size);
};

// The bytes repeat with this period, but for a first word that tells each period from the others.
#define PATTERN_PERIOD (4 * KIB)

// Writes the bytes from `offset` on. That and `size` are multiples of the period.
void pattern_fill(char *data, size_t offset, size_t size);
// The same, for bytes that hold another part of the pattern.
void pattern_move(char *data, size_t offset, size_t size);
char pattern_byte(size_t offset);

// In bytes, from a number of MiB.
size_t parse_bulk_size(const char *text);

// Reports two figures, up and then down. Ends the program if the data that comes back is wrong.
void measure_bulk(const char *variant, const struct carrier *carrier, char *data, size_t size);
