// The requests that the daemon is not yet known to have, oldest first, for sending again after a
// restart. A zeroed backlog is empty.
#pragma once

#include "base/buffer.h"

#include <grd.h>
#include <sys/uio.h>

// A request as a message of its own.
struct kept {
    grd_id id;
    bool is_binary;
    struct iovec lent; // the end of the message, in the caller's memory
    size_t size;
    char data[];
};

struct backlog {
    struct buffer entries; // `failed` if memory ran out
    size_t start;          // those before it are forgotten
    grd_id last_lent;      // the newest request with a lent payload, or 0 if none is kept
};

void backlog_fini(struct backlog *backlog);

// `payload` is NULL for a text message. A large one is not copied but lent, and must stay as it is
// until `last_lent` is 0.
void backlog_add(struct backlog *backlog, grd_id id, const struct buffer *head,
                 const struct iovec *payload);
// The daemon has every request up to this one.
void backlog_forget(struct backlog *backlog, grd_id accepted);

// Gives the oldest for NULL, and NULL after the newest. Only backlog_add() moves them.
const struct kept *backlog_next(const struct backlog *backlog, const struct kept *previous);

static inline size_t backlog_size(const struct backlog *backlog)
{
    return backlog->entries.size - backlog->start;
}
