// A binary message: a 4-byte little-endian length, that much JSON, then the payload.
#pragma once

#include "protocol/error.h"

#define FRAME_ALIGNMENT 16

struct frame {
    const char *json;
    size_t json_size;
    const char *payload;
    size_t payload_size;
};

// The result points into `message`.
bool frame_parse(struct frame *frame, const char *message, size_t size, struct error *error);

// The bytes before the payload, a multiple of FRAME_ALIGNMENT.
size_t frame_header_size(size_t json_size);
// Writes that many.
void frame_write_header(char *header, const char *json, size_t json_size);
