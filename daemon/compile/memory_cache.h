// Images by key, for the loop's thread. Beyond `max_bytes` the least recently used go, but never
// one that somebody else still holds: dropping it would free nothing, and the next equal recipe
// would get a second copy.
#pragma once

#include "base/list.h"
#include "daemon/compile/digest.h"
#include "daemon/compile/image.h"

struct memory_cache {
    uint64_t max_bytes;
    uint64_t used_bytes;
    struct cached_image *table;
    struct list by_use; // least recent first
};

void memory_cache_init(struct memory_cache *cache, uint64_t max_bytes);
void memory_cache_fini(struct memory_cache *cache);

// Borrowed until the next change, or NULL.
struct image *memory_cache_find(struct memory_cache *cache, const struct digest *key);

// Retains the image. The key is not in the cache.
void memory_cache_add(struct memory_cache *cache, const struct digest *key, struct image *image);
