// Text on its way to people.
#pragma once

#include "base/buffer.h"

// The length of the well-formed UTF-8 character that starts `text`, or 0. `size` is at least 1.
size_t text_character_size(const char *text, size_t size);

// The number of a well-formed character of `length` bytes.
uint32_t text_code_point(const char *text, size_t length);

// Whether a character steers a terminal, breaks a line, reorders text or hides in it.
bool text_is_control(uint32_t point);

// Appends `text` with control characters and malformed UTF-8 spelled as \xNN, so that a name chosen
// by a client can neither forge a line nor steer a terminal.
void text_append_printable(struct buffer *buffer, const char *text);

// The text after the byte order mark that some editors put first, if it has one.
const char *text_skip_mark(const char *text);

struct size_text {
    char text[16];
};

// "512 B", "1.5 GiB".
struct size_text text_size(uint64_t size_bytes);
