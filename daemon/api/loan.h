// `borrow` and `release`. A loan is a task whose work the client does itself, in the array's own
// memory. Its request is answered when it begins, and its id names it until it ends.
#pragma once

#include "daemon/api/ticket.h"
#include "daemon/api/work.h"

// In its work's extra room.
struct loan {
    struct object *object; // NULL once the client has let go
    struct ticket ticket;
};

static inline struct loan *loan_of(const struct work *work)
{
    return (struct loan *)(void *)work->extra;
}

// Has its id name it.
void loan_add_object(struct work *work);

// For struct entity_ops.
void loan_begin(struct task *task);

// Ends or cancels a loan whose object goes. With `cause`, the client has not finished with it.
void loan_end(struct work *work, const struct error *cause);

void loan_finish(struct work *work);

// Whether a task, or an array that has been freed, waits for one of its loans to end.
bool loans_hold_anything_up(const struct client *client);

// A borrower's full queue may be waiting for its own `release`, which would never be read. So once
// none of its tasks has ended for a while, the client counts as jammed: the daemon reads on, and
// refuses what would add to the queue.
void loans_watch_for_jam(struct client *client);
