// The links' rates as a CSV file: a header, `From,To,Bandwidth`, and a row for each directed link,
// in GB/s and with -1 for the host. A link that is given one way holds both ways.
#pragma once

#include "daemon/device/device.h"

struct matrix {
    unsigned host;                        // its place, which is the number of devices
    double rates[MAX_PLACES][MAX_PLACES]; // from, to; 0 where unknown
};

// Sets the rates that the file gives. If it fails, nothing has changed.
bool matrix_read(struct matrix *matrix, const char *path, struct error *error);
void matrix_format(const struct matrix *matrix, struct buffer *text);
