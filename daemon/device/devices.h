// Opens the devices that the settings name.
#pragma once

#include "daemon/device/device.h"
#include "daemon/settings/settings.h"

struct devices {
    unsigned count;
    struct device *list[MAX_DEVICES];
    bool has_gpu;
    const char *driver_version; // NULL if there is no CUDA driver
};

// Needs devices_close() even if it fails.
bool devices_open(struct devices *devices, const struct settings *settings,
                  struct device_waker waker, struct error *error);
void devices_close(struct devices *devices);
