// SHA-256, which names an image in both caches and guards its file.
#pragma once

#include "base/common.h"

struct digest {
    unsigned char bytes[32];
};

// The digest of `before`, unless it is NULL, followed by the data.
struct digest digest_of(const struct digest *before, const void *data, size_t size);
