#include "protocol/frame.h"

#include <endian.h>
#include <string.h>

#define LENGTH_SIZE sizeof(uint32_t)

bool frame_parse(struct frame *frame, const char *message, size_t size, struct error *error)
{
    if (size < LENGTH_SIZE) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "a binary message starts with a 4-byte length, but this one has %zu bytes",
                    size);
    }
    uint32_t length;
    memcpy(&length, message, LENGTH_SIZE);
    length = le32toh(length);
    if (length > size - LENGTH_SIZE) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "a binary message gives its JSON a length of %u bytes, but only %zu follow",
                    length, size - LENGTH_SIZE);
    }
    *frame = (struct frame){
        .json = message + LENGTH_SIZE,
        .json_size = length,
        .payload = message + LENGTH_SIZE + length,
        .payload_size = size - LENGTH_SIZE - length,
    };
    return true;
}

size_t frame_header_size(size_t json_size)
{
    return round_up(LENGTH_SIZE + json_size, FRAME_ALIGNMENT);
}

void frame_write_header(char *header, const char *json, size_t json_size)
{
    size_t padded_size = frame_header_size(json_size) - LENGTH_SIZE;
    uint32_t length = htole32((uint32_t)padded_size);
    memcpy(header, &length, LENGTH_SIZE);
    memcpy(header + LENGTH_SIZE, json, json_size);
    memset(header + LENGTH_SIZE + json_size, ' ', padded_size - json_size);
}
