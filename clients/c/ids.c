// Finds pending requests and arrays by id. No two items of a tree overlap, so two spans that do are
// the same item.
#include "clients/c/client.h"

#include <search.h>
#include <stdlib.h>

static int compare_spans(const void *left_item, const void *right_item)
{
    const struct id_span *left = left_item;
    const struct id_span *right = right_item;
    return (left->first > right->last) - (left->last < right->first);
}

void *ids_add(void **tree, struct id_span ids, size_t size)
{
    struct id_span *item = calloc(1, size);
    if (!item) {
        return NULL;
    }
    *item = ids;
    if (!tsearch(item, tree, compare_spans)) {
        free(item);
        return NULL;
    }
    return item;
}

void *ids_find(void *const *tree, grd_id id)
{
    void **node = tfind(&(struct id_span){id, id}, tree, compare_spans);
    return node ? *node : NULL;
}

void *ids_take(void **tree, grd_id id)
{
    void *item = ids_find(tree, id);
    if (item) {
        tdelete(item, tree, compare_spans);
    }
    return item;
}
