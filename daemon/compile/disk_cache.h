// Images on disk, one file each, named by their key. The cache is only ever a shortcut: a missing
// or damaged file is a miss, and a failure to write is logged. Several threads, and several
// daemons, may use one folder at once. These functions block.
#pragma once

#include "daemon/compile/digest.h"
#include "daemon/compile/image.h"

struct disk_cache {
    char *folder; // empty for no cache
    uint64_t max_bytes;
};

// A new image, or NULL.
struct image *disk_cache_load(const struct disk_cache *cache, const struct digest *key);

// Then removes the least recently used files until the rest fit.
void disk_cache_store(const struct disk_cache *cache, const struct digest *key,
                      struct image *image);
