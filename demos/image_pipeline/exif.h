// Cameras store a photo as the sensor saw it, and say in a tag how to turn it upright.
#pragma once

#include "base/common.h"

// How to find an upright pixel among the stored ones: swap its coordinates, then mirror them.
struct orientation {
    bool swaps_axes;
    bool mirrors_x;
    bool mirrors_y;
};

// Of a JPEG or PNG file. A tag that is missing or damaged leaves the photo as it is stored.
struct orientation exif_find_orientation(const uint8_t *file, size_t size);
