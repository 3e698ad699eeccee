// Puts the GPU's event times on the daemon's clock. One finished event, the anchor, has a known
// time, and others are measured from it. The two clocks drift apart, so the anchor is set afresh
// when the device is idle, and otherwise corrected whenever a result would be impossible.
#pragma once

#include "daemon/device/cuda/board.h"

struct timing {
    CUstream stream;
    CUevent anchor;
    uint64_t anchor_ns;
};

struct stopwatch {
    CUevent start;
    CUevent end;
    uint64_t issued_ns; // just before `start` was recorded
};

bool timing_init(struct timing *timing, const struct board *board, unsigned part,
                 struct error *error);
void timing_fini(struct timing *timing);

// Sets an old anchor afresh. The whole GPU is idle.
bool timing_refresh(struct timing *timing, struct error *error);

// Reads a stopwatch whose end has fired. It may trade that event for the anchor.
bool timing_read(struct timing *timing, struct stopwatch *stopwatch, uint64_t *start_ns,
                 uint64_t *end_ns, struct error *error);
