// Numbers and times, as people write and read them.
#pragma once

#include "clients/grctl/grctl.h"

struct duration_text {
    char text[32];
};

// "250 us", "1.5 s".
struct duration_text describe_duration(uint64_t duration_us);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

// Each fails with a complaint about `what`.
bool read_number(struct grctl *grctl, const char *what, const char *text, uint64_t least,
                 uint64_t *number);
// Seconds, or a number with a unit.
bool read_duration(struct grctl *grctl, const char *what, const char *text, uint64_t least_ms,
                   uint64_t *duration_ms);
