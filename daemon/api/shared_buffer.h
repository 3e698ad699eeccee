// `buffer`: host memory that a local client maps too, and that devices copy directly. Making and
// freeing so much memory is slow, so both happen on other threads, and unpinning is a chore.
#pragma once

#include "daemon/api/work.h"

// The client lets go. One that is not settled fails with `error`.
void shared_buffer_close(struct shared_buffer *buffer, const struct error *error);
void shared_buffer_release(struct shared_buffer *buffer);

// Submits a `write` or `read` between a slice and the request's buffer.
bool shared_buffer_transfer(const struct request *request, enum task_kind kind,
                            const struct slice *slice, struct error *error);
