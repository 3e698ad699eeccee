#include "clients/c/backlog.h"

// The protocol promises an `accepted` event after a message of this size.
#define MIN_LENT_SIZE (128 * KIB)

void backlog_fini(struct backlog *backlog)
{
    buffer_fini(&backlog->entries);
    *backlog = (struct backlog){0};
}

static size_t entry_size(size_t data_size)
{
    return round_up(sizeof(struct kept) + data_size, _Alignof(struct kept));
}

// Waits until no more need be moved than has been forgotten, so that the cost for each is constant.
static void close_gap(struct backlog *backlog)
{
    size_t size = backlog_size(backlog);
    if (backlog->start > size) {
        memmove(backlog->entries.data, backlog->entries.data + backlog->start, size);
        backlog->entries.size = size;
        backlog->start = 0;
    }
}

void backlog_add(struct backlog *backlog, grd_id id, const struct buffer *head,
                 const struct iovec *payload)
{
    bool is_lent = payload && payload->iov_len >= MIN_LENT_SIZE;
    size_t copied_size = payload && !is_lent ? payload->iov_len : 0;
    size_t size = head->size + copied_size;
    close_gap(backlog);
    struct kept *kept = (struct kept *)buffer_extend(&backlog->entries, entry_size(size));
    if (!kept) {
        return;
    }
    *kept = (struct kept){.id = id, .is_binary = payload, .size = size};
    memcpy(kept->data, head->data, head->size);
    if (copied_size) {
        memcpy(kept->data + head->size, payload->iov_base, copied_size);
    }
    if (is_lent) {
        kept->lent = *payload;
        backlog->last_lent = id;
    }
}

void backlog_forget(struct backlog *backlog, grd_id accepted)
{
    for (const struct kept *kept; (kept = backlog_next(backlog, NULL)) && kept->id <= accepted;) {
        backlog->start += entry_size(kept->size);
    }
    if (backlog->last_lent <= accepted) {
        backlog->last_lent = 0;
    }
}

const struct kept *backlog_next(const struct backlog *backlog, const struct kept *previous)
{
    const struct buffer *entries = &backlog->entries;
    size_t offset = backlog->start;
    if (previous) {
        offset = (size_t)((const char *)previous - entries->data) + entry_size(previous->size);
    }
    return offset < entries->size ? (const struct kept *)(entries->data + offset) : NULL;
}
