#include "base/heap.h"

#include "base/allocate.h"

#include <stdlib.h>

void heap_fini(struct heap *heap)
{
    free(heap->links);
}

static void heap_put(struct heap *heap, size_t index, struct heap_link *link)
{
    heap->links[index] = link;
    link->index = index;
}

// Puts `link` in the hole at `index`, or wherever the hole must move for that.
static void heap_settle(struct heap *heap, size_t index, struct heap_link *link)
{
    while (index && link->key < heap->links[(index - 1) / 2]->key) {
        heap_put(heap, index, heap->links[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child; (child = 2 * index + 1) < heap->count; index = child) {
        child += child + 1 < heap->count && heap->links[child + 1]->key < heap->links[child]->key;
        if (link->key <= heap->links[child]->key) {
            break;
        }
        heap_put(heap, index, heap->links[child]);
    }
    heap_put(heap, index, link);
}

void heap_insert(struct heap *heap, struct heap_link *link, uint64_t key)
{
    if (heap->count == heap->capacity) {
        heap->capacity = max_u64(8, 2 * heap->capacity);
        heap->links = reallocate_array(heap->links, heap->capacity, sizeof(void *));
    }
    link->key = key;
    heap_settle(heap, heap->count++, link);
}

void heap_remove(struct heap *heap, struct heap_link *link)
{
    struct heap_link *last = heap->links[--heap->count];
    if (last != link) {
        heap_settle(heap, link->index, last);
    }
}
