#include "daemon/api/listing.h"

#include "daemon/api/publication.h"
#include "daemon/api/ranking.h"
#include "daemon/api/request.h"

#include <stdlib.h>

#define DEFAULT_LIMIT 256

struct listing *listing_create(const struct handle *handle, uint64_t client_number, uint64_t id)
{
    struct listing *listing = allocate(sizeof(*listing) + handle->rank * sizeof(uint64_t));
    listing->user = CONTAINER_OF(handle->array->account->usage, struct user, usage);
    listing->array = handle->array;
    listing->code = handle->array->owner;
    listing->client_number = client_number;
    listing->id = id;
    listing->dtype = handle->dtype;
    for (; listing->rank < handle->rank; listing->rank++) {
        listing->shape[listing->rank] = handle->shape[listing->rank];
    }
    list_init(&listing->publications);
    list_append(&listing->user->listings, &listing->in_user);
    if (listing->code) {
        quota_hold_code(&listing->user->quota, listing->code);
    }
    return listing_retain(listing);
}

struct listing *listing_retain(struct listing *listing)
{
    listing->references++;
    return listing;
}

void listing_release(struct listing *listing)
{
    if (--listing->references) {
        return;
    }
    if (listing->code) {
        quota_drop_code(&listing->user->quota, listing->code);
    }
    list_remove(&listing->in_user);
    free(listing);
}

static void listing_put(const struct listing *listing, struct buffer *out)
{
    const struct array *array = listing->array;
    const struct publication *publication =
        list_first(&listing->publications, struct publication, in_listing);
    unsigned host = array->account->memory->device_count;
    json_begin_object(out, NULL);
    json_put_string(out, "user", listing->user->name);
    json_put_unsigned(out, "client", listing->client_number);
    json_put_unsigned(out, "id", listing->id);
    if (publication) {
        json_put_string(out, "name", publication->name);
    }
    shape_put(listing->dtype, listing->shape, listing->rank, out);
    json_put_unsigned(out, "size", array->size);
    json_put_flag(out, "pinned", array->is_pinned);
    json_put_flag(out, "exportable", array->is_exportable);
    json_begin_array(out, "devices");
    for (unsigned device = 0; device < host; device++) {
        json_put_unsigned(out, NULL,
                          array->size ? array_bytes_on(array, 0, array->size, device) : 0);
    }
    json_end_array(out);
    json_put_unsigned(out, "host", array->size ? array_bytes_on(array, 0, array->size, host) : 0);
    json_end_object(out);
}

// The larger first, and then the older.
static int compare_listings(const void *left_item, const void *right_item)
{
    const struct listing *left = *(const void *const *)left_item;
    const struct listing *right = *(const void *const *)right_item;
    int order = compare_u64(right->array->size, left->array->size);
    order = order ? order : compare_u64(left->client_number, right->client_number);
    return order ? order : compare_u64(left->id, right->id);
}

bool serve_arrays(struct request *request, struct error *error)
{
    if (!request_check_client_filter(request, error)) {
        return FAIL_AT(error, "arrays: ");
    }
    const cJSON *json = request->json;
    uint64_t only_client = json_get_unsigned(json, "client", UINT64_MAX);
    struct ranking ranking;
    ranking_init(&ranking, json_get_unsigned(json, "limit", DEFAULT_LIMIT), compare_listings);
    uint64_t count = 0;
    for (const struct user *user = NULL; (user = user_next_visible(request->client, user));) {
        list_each(listing, &user->listings, const struct listing, in_user) {
            if (only_client == UINT64_MAX || only_client == listing->client_number) {
                ranking_add(&ranking, listing);
                count++;
            }
        }
    }
    ranking_sort(&ranking);
    struct buffer *out = reply_begin(request->client, request->id);
    json_begin_array(out, "arrays");
    for (size_t i = 0; i < ranking.count; i++) {
        listing_put(ranking.items[i], out);
    }
    json_end_array(out);
    json_put_unsigned(out, "count", count);
    reply_end(request->client, request->is_quiet);
    ranking_fini(&ranking);
    return true;
}
