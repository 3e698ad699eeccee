#include "daemon/compile/memory_cache.h"

#include "base/hash.h"

#include <assert.h>

struct cached_image {
    struct digest key;
    struct image *image;
    uint64_t size_bytes;
    struct list link;
    UT_hash_handle hh;
};

void memory_cache_init(struct memory_cache *cache, uint64_t max_bytes)
{
    *cache = (struct memory_cache){.max_bytes = max_bytes};
    list_init(&cache->by_use);
}

static void memory_cache_drop(struct memory_cache *cache, struct cached_image *entry)
{
    assert(cache->table);
    HASH_DEL(cache->table, entry);
    list_remove(&entry->link);
    cache->used_bytes -= entry->size_bytes;
    image_release(entry->image);
    free(entry);
}

void memory_cache_fini(struct memory_cache *cache)
{
    list_each_safe(entry, &cache->by_use, struct cached_image, link) {
        memory_cache_drop(cache, entry);
    }
}

struct image *memory_cache_find(struct memory_cache *cache, const struct digest *key)
{
    struct cached_image *entry;
    HASH_FIND(hh, cache->table, key, sizeof(*key), entry);
    if (!entry) {
        return NULL;
    }
    list_remove(&entry->link);
    list_append(&cache->by_use, &entry->link);
    return entry->image;
}

void memory_cache_add(struct memory_cache *cache, const struct digest *key, struct image *image)
{
    struct cached_image *added = allocate(sizeof(*added));
    added->key = *key;
    added->image = image_retain(image);
    added->size_bytes = image->binary_size + (image->log ? strlen(image->log) : 0);
    HASH_ADD(hh, cache->table, key, sizeof(*key), added);
    list_append(&cache->by_use, &added->link);
    cache->used_bytes += added->size_bytes;

    list_each_safe(entry, &cache->by_use, struct cached_image, link) {
        if (cache->used_bytes <= cache->max_bytes) {
            break;
        }
        if (entry->image->references == 1) {
            memory_cache_drop(cache, entry);
        }
    }
}
