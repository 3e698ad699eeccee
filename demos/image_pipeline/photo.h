// A photo in memory, upright, with each channel as a plane of bytes; and its files.
#pragma once

#include "base/common.h"

struct photo {
    int width;
    int height;
    size_t colour_count; // 1 or 3
    bool has_alpha;      // then its plane comes last
    uint8_t *pixels;     // release with free()
};

// Both end the program with a message if they fail.
// Reads PNG or JPEG.
void photo_load(struct photo *photo, const char *path);
// Writes JPEG, without alpha, if the name ends in .jpg or .jpeg; else PNG.
void photo_save(const struct photo *photo, const char *path);
