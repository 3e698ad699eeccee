// `borrow` and `release`. A loan is a task whose work the client does itself, in the array's own
// memory. Its request is answered when it begins, and its id names it until it ends.
#pragma once

#include "daemon/api/work.h"

// For struct entity_ops.
void loan_begin(struct task *task);

// Ends or cancels a loan whose object goes. With `cause`, the client has not finished with it.
void loan_end(struct work *work, const struct error *cause);

// Says whether its request has had its reply.
bool loan_finish(struct work *work);
