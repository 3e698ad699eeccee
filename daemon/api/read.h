// `read`. The device fills each piece in place, as the payload of a binary message. Pieces are
// handed out only while the client keeps up, so a read of any size takes little host memory.
#pragma once

#include "daemon/api/work.h"

// For struct entity_ops.
void *read_take_piece(struct task *task, uint64_t size, struct error *error);
void read_give_piece(struct task *task, void *piece);

// Sends the final reply if the read has succeeded.
void read_finish(struct work *work);
