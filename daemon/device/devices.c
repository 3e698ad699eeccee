#include "daemon/device/devices.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/device/cpu/cpu.h"
#include "daemon/device/cuda/cuda.h"

#include <stdlib.h>

struct opening {
    struct devices *devices;
    const struct settings *settings;
    struct device_waker waker;
    uint32_t gpus; // opened so far, one bit for each
};

static bool add(struct devices *devices, struct device *device)
{
    if (device) {
        log_info(LOG_DEVICE, "device %u is %s (%s, %s)", devices->count, device->info.name,
                 device->info.kind, text_size(device->info.memory_bytes).text);
        devices->list[devices->count++] = device;
    }
    return device;
}

static bool add_cpu(struct opening *opening, struct error *error)
{
    unsigned threads = (unsigned)opening->settings->cpu_threads;
    buffer_append_string(&opening->devices->names, "cpu,");
    return add(opening->devices, cpu_device_open(threads, opening->waker, error));
}

static bool add_gpu(struct opening *opening, unsigned ordinal, struct error *error)
{
    unsigned count = 0;
    if (!cuda_count_devices(&count, error)) {
        return FAIL_AT(error, "cannot open cuda:%u: ", ordinal);
    }
    if (ordinal >= min_u64(count, 32)) {
        return FAIL(error, ERROR_NOT_FOUND, "cannot open cuda:%u: this host has %u GPU%s", ordinal,
                    count, count == 1 ? "" : "s");
    }
    if (opening->gpus >> ordinal & 1) {
        return FAIL(error, ERROR_BAD_REQUEST, "devices names cuda:%u twice", ordinal);
    }
    opening->gpus |= (uint32_t)1 << ordinal;
    buffer_format(&opening->devices->names, "cuda:%u,", ordinal);
    opening->devices->has_gpu = true;
    opening->devices->driver_version = cuda_driver_version();
    uint64_t spin_ns = opening->settings->spin_us * NS_PER_US;
    return add(opening->devices, cuda_device_open(ordinal, spin_ns, opening->waker, error)) ||
           FAIL_AT(error, "cannot open cuda:%u: ", ordinal);
}

static bool add_all(struct opening *opening, struct error *error)
{
    unsigned count = 0;
    if (!cuda_count_devices(&count, error)) {
        log_info(LOG_DEVICE, "no GPU (%s), so the CPU serves", error->message);
        return add_cpu(opening, error);
    }
    for (unsigned ordinal = 0; ordinal < min_u64(count, MAX_DEVICES); ordinal++) {
        if (!add_gpu(opening, ordinal, error)) {
            return false;
        }
    }
    return true;
}

static bool add_named(struct opening *opening, const char *name, struct error *error)
{
    static const char prefix[] = "cuda:";
    if (opening->devices->count == MAX_DEVICES) {
        return FAIL(error, ERROR_LIMIT, "devices names more than %d", MAX_DEVICES);
    }
    if (strcasecmp(name, "cpu") == 0) {
        return add_cpu(opening, error);
    }
    const char *number = strncasecmp(name, prefix, strlen(prefix)) ? "" : name + strlen(prefix);
    size_t digits = strspn(number, "0123456789");
    if (digits == 0 || digits > 4 || number[digits]) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "devices cannot have \"%.64s\"; it takes auto, or a list of cpu and cuda:N",
                    name);
    }
    return add_gpu(opening, (unsigned)strtoul(number, NULL, 10), error);
}

bool devices_open(struct devices *devices, const char *list, const struct settings *settings,
                  struct device_waker waker, struct error *error)
{
    struct opening opening = {.devices = devices, .settings = settings, .waker = waker};
    *devices = (struct devices){0};
    if (strcasecmp(list, "auto") == 0) {
        return add_all(&opening, error);
    }
    char *names = allocate_string(list);
    char *rest = NULL;
    bool is_open = true;
    for (char *name = strtok_r(names, ", ", &rest); name && is_open;
         name = strtok_r(NULL, ", ", &rest)) {
        is_open = add_named(&opening, name, error);
    }
    free(names);
    return is_open && (devices->count || add_named(&opening, "", error));
}

void devices_close(struct devices *devices)
{
    while (devices->count) {
        struct device *device = devices->list[--devices->count];
        device->ops->close(device);
    }
    buffer_fini(&devices->names);
}
