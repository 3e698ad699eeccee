// The errors for a compiler that has met one of its bounds. Each names the bound.
#pragma once

#include "protocol/error.h"

void overrun_of_memory(struct error *error, uint64_t memory_bytes);
void overrun_of_time(struct error *error, uint64_t timeout_ms);
void overrun_of_file_size(struct error *error);

// Replaces a failed build's error if it, or the compiler's output, shows that a bound was met.
void overrun_recognize(struct error *error, const char *log, uint64_t memory_bytes,
                       uint64_t timeout_ms);
