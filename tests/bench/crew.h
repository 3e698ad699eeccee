// Processes that load a device together: see crew.py. Each prints a line when it is ready, reads
// the window in which all measure, and prints a line with its result. Each row takes a JSON object.
#pragma once

#include "base/common.h"

#define WINDOW_PARTS 5

struct window {
    uint64_t start_ns;
    uint64_t end_ns;
};

// Says that this process is ready.
struct window crew_await_window(bool is_under_mps);

// Keeps `lanes` lanes of a `load` busy with batches of `batch` kernels. Its result has the kernels
// that ended in each part of the window, and the share of the time that this process was computing.
void crew_flood(const char *argument);
// Times single kernels of a `load`, sent at irregular moments. With a `flood`, which is a load too,
// this process runs that meanwhile. Its result is a figure named `variant`.
void crew_probe(const char *argument);
