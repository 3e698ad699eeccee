// An intrusive binary heap that gives the smallest key first. A zeroed struct is an empty heap.
#pragma once

#include "base/common.h"

struct heap_link {
    uint64_t key;
    size_t index;
};

struct heap {
    struct heap_link **links;
    size_t count;
    size_t capacity;
};

void heap_fini(struct heap *heap);
void heap_insert(struct heap *heap, struct heap_link *link, uint64_t key);
void heap_remove(struct heap *heap, struct heap_link *link);

static inline struct heap_link *heap_top(const struct heap *heap)
{
    return heap->count ? heap->links[0] : NULL;
}
