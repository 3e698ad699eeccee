// Opens the devices that a list names.
#pragma once

#include "daemon/device/device.h"
#include "daemon/settings/settings.h"

struct devices {
    unsigned count;
    struct device *list[MAX_DEVICES];
    struct buffer names; // what to open to get the same ones again
    bool has_gpu;
    const char *driver_version; // NULL if there is no CUDA driver
};

// `list` is as in the setting `devices`. Needs devices_close() even if it fails.
bool devices_open(struct devices *devices, const char *list, const struct settings *settings,
                  struct device_waker waker, struct error *error);
void devices_close(struct devices *devices);
