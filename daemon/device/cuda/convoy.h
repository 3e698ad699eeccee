// Uploads on many streams share the link, so all of them end late, and with them the kernels and
// downloads that could have overlapped the rest. A convoy lets them go a few at a time.
#pragma once

#include "daemon/device/cuda/lane.h"

// With one, the link would stand still between two uploads.
#define CONVOY_WIDTH 2

struct convoy {
    struct convoy_place {
        const void *sender;
        struct mark mark;
    } last[CONVOY_WIDTH];
    unsigned oldest;
};

// Before any command is issued. False means that the GPU has failed for good.
bool convoy_admit(struct lane *lane, const struct command *command, struct error *error);
