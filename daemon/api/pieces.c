#include "daemon/api/pieces.h"

#define MAX_PIECES 262144
// Counting walks them all, so it is done once for so many uses.
#define USES_PER_COUNT 32768

static size_t count_cuts(const struct range_map *map)
{
    size_t count = 0;
    for (const struct range *range = map->first->next; range; range = range->next) {
        count++;
    }
    return count;
}

static bool has_too_many(const struct client *client)
{
    size_t count = 0;
    for (const struct object *object = client->objects; object && count < MAX_PIECES;
         object = object->hh.next) {
        const struct array *array = object->kind == OBJECT_ARRAY ? object->handle.array : NULL;
        count += array ? count_cuts(&array->validity) + count_cuts(&array->resource.damage) : 0;
    }
    return count >= MAX_PIECES;
}

bool pieces_check(const struct work *work, struct error *error)
{
    struct client *client = work->client;
    size_t part_count = 0;
    for (size_t i = 0; i < work->task.node.use_count; i++) {
        const struct use *use = &work->task.node.uses[i];
        part_count += !use->is_token && use->end - use->begin < use_array(use)->size;
    }
    if (part_count <= client->uses_until_count) {
        client->uses_until_count -= part_count;
        return true;
    }
    if (!has_too_many(client)) {
        client->uses_until_count = USES_PER_COUNT;
        return true;
    }
    client->uses_until_count = 0;
    api_note_limit(client->api, LIMIT_PIECES, client->user);
    return FAIL(error, ERROR_LIMIT,
                "%.80s: this client's arrays have been used in %d separate pieces, which is the "
                "most; fill or write one as a whole and sync, or free it",
                work->task.name, MAX_PIECES);
}
