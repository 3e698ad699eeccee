#include "daemon/api/ranking.h"

#include "base/allocate.h"

#include <stdlib.h>

void ranking_init(struct ranking *ranking, size_t limit, int (*compare)(const void *, const void *))
{
    *ranking = (struct ranking){
        .items = allocate_array(2 * limit, sizeof(void *)), .limit = limit, .compare = compare};
}

void ranking_fini(struct ranking *ranking)
{
    free(ranking->items);
}

void ranking_add(struct ranking *ranking, const void *item)
{
    if (ranking->has_cutoff && ranking->compare(&item, &ranking->items[ranking->limit - 1]) >= 0) {
        return;
    }
    ranking->items[ranking->count++] = item;
    if (ranking->count == 2 * ranking->limit) {
        ranking_sort(ranking);
    }
}

void ranking_sort(struct ranking *ranking)
{
    qsort(ranking->items, ranking->count, sizeof(void *), ranking->compare);
    ranking->has_cutoff = ranking->count >= ranking->limit;
    ranking->count = min_u64(ranking->count, ranking->limit);
}
