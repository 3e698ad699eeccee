// `cancel`.
#pragma once

#include "daemon/api/work.h"

// Says whether it was in time.
bool work_cancel(struct work *work, bool is_by_other);

// Takes a finished task out of the client's indexes.
void cancel_forget(struct work *work);
