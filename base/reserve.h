// Host memory that is set aside for the moment when malloc() fails, so that what has been accepted
// can still end in order. It goes back to malloc() a piece at a time, and the daemon takes on
// nothing new until it is whole again. Any thread may call these.
//
// A program that never fills it has none.
#pragma once

#include "base/common.h"

#define RESERVE_PIECE_SIZE (256 * KIB)
#define RESERVE_PIECES 128

// Takes what is missing, and says whether it is whole. That costs nothing if it was.
bool reserve_fill(void);

// Frees a piece, for memory that the process cannot do without. False if there is none.
bool reserve_spend(void);

// realloc(), for memory whose lack would cost one client its connection. Up to a piece's size it
// draws on the reserve, but never on the last half.
void *reserve_realloc(void *memory, size_t size);

// Whether only that half is left, so that a client that needs more must be let go.
bool reserve_is_low(void);
