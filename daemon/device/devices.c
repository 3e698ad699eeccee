#include "daemon/device/devices.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/device/cpu/cpu.h"
#include "daemon/device/cuda/cuda.h"

#include <stdlib.h>

#define MAX_DIGITS 4

// One name of a list.
struct entry {
    bool is_gpu;
    unsigned ordinal;
    unsigned part_count;
};

struct plan {
    unsigned device_count;
    unsigned entry_count;
    struct entry entries[MAX_DEVICES];
};

// Takes a word and the number behind it off the front of a text.
static bool take_number(const char **text, const char *word, unsigned *number)
{
    size_t length = strlen(word);
    size_t digits = strncasecmp(*text, word, length) ? 0 : strspn(*text + length, "0123456789");
    if (digits == 0 || digits > MAX_DIGITS) {
        return false;
    }
    *number = (unsigned)strtoul(*text + length, NULL, 10);
    *text += length + digits;
    return true;
}

static bool parse_entry(const char *name, struct entry *entry, struct error *error)
{
    const char *rest = name;
    *entry = (struct entry){.is_gpu = strcasecmp(name, "cpu") != 0, .part_count = 1};
    if (entry->is_gpu && (!take_number(&rest, "cuda:", &entry->ordinal) ||
                          (*rest && !take_number(&rest, "/", &entry->part_count)) || *rest)) {
        return FAIL(error, ERROR_BAD_REQUEST,
                    "devices cannot have \"%.64s\"; it takes auto, or a list of cpu, cuda:N and "
                    "cuda:N/PARTS",
                    name);
    }
    return (entry->part_count >= 1 && entry->part_count <= MAX_DEVICES) ||
           FAIL(error, ERROR_BAD_REQUEST, "devices cannot have \"%s\"; a GPU has 1 to %d parts",
                name, MAX_DEVICES);
}

static bool plan_add(struct plan *plan, struct entry entry, struct error *error)
{
    for (unsigned i = 0; entry.is_gpu && i < plan->entry_count; i++) {
        const struct entry *other = &plan->entries[i];
        if (other->is_gpu && other->ordinal == entry.ordinal) {
            return FAIL(error, ERROR_BAD_REQUEST, "devices names cuda:%u twice%s", entry.ordinal,
                        other->part_count + entry.part_count > 2
                            ? "; cuda:N/PARTS stands for all the parts of a GPU"
                            : "");
        }
    }
    if (plan->device_count + entry.part_count > MAX_DEVICES) {
        return FAIL(error, ERROR_LIMIT, "devices names more than %d, counting each part of a GPU",
                    MAX_DEVICES);
    }
    plan->device_count += entry.part_count;
    plan->entries[plan->entry_count++] = entry;
    return true;
}

static bool plan_list(struct plan *plan, const char *list, struct error *error)
{
    char *names = allocate_string(list);
    char *rest = NULL;
    struct entry entry;
    bool is_good = true;
    for (char *name = strtok_r(names, ", ", &rest); name && is_good;
         name = strtok_r(NULL, ", ", &rest)) {
        is_good = parse_entry(name, &entry, error) && plan_add(plan, entry, error);
    }
    free(names);
    return is_good && (plan->entry_count || parse_entry("", &entry, error));
}

static bool plan_all(struct plan *plan, struct error *error)
{
    unsigned count = 0;
    if (!cuda_count_devices(&count, error)) {
        log_info(LOG_DEVICE, "no GPU (%s), so the CPU serves", error->message);
        return plan_add(plan, (struct entry){.part_count = 1}, error);
    }
    for (unsigned ordinal = 0; ordinal < min_u64(count, MAX_DEVICES); ordinal++) {
        plan_add(plan, (struct entry){true, ordinal, 1}, error);
    }
    return true;
}

static bool open_cpu(struct devices *devices, const struct settings *settings,
                     struct device_waker waker, struct error *error)
{
    buffer_append_string(&devices->names, "cpu,");
    devices->list[devices->count] = cpu_device_open((unsigned)settings->cpu_threads, waker, error);
    return devices->list[devices->count];
}

static bool open_gpu(struct devices *devices, const struct entry *entry,
                     const struct settings *settings, struct device_waker waker,
                     struct error *error)
{
    size_t name_start = devices->names.size;
    buffer_format(&devices->names, "cuda:%u", entry->ordinal);
    if (entry->part_count > 1) {
        buffer_format(&devices->names, "/%u", entry->part_count);
    }
    unsigned count = 0;
    if (!cuda_count_devices(&count, error) ||
        !(entry->ordinal < count ||
          FAIL(error, ERROR_NOT_FOUND, "this host has %u GPU%s", count, count == 1 ? "" : "s")) ||
        !cuda_devices_open(entry->ordinal, entry->part_count, settings->spin_us * NS_PER_US, waker,
                           &devices->list[devices->count], error)) {
        return FAIL_AT(error, "cannot open %s: ", buffer_string(&devices->names) + name_start);
    }
    buffer_append_string(&devices->names, ",");
    devices->has_gpu = true;
    devices->driver_version = cuda_driver_version();
    return true;
}

bool devices_open(struct devices *devices, const char *list, const struct settings *settings,
                  struct device_waker waker, struct error *error)
{
    struct plan plan = {0};
    *devices = (struct devices){0};
    if (!(strcasecmp(list, "auto") == 0 ? plan_all(&plan, error) : plan_list(&plan, list, error))) {
        return false;
    }
    for (unsigned i = 0; i < plan.entry_count; i++) {
        const struct entry *entry = &plan.entries[i];
        if (!(entry->is_gpu ? open_gpu(devices, entry, settings, waker, error)
                            : open_cpu(devices, settings, waker, error))) {
            return false;
        }
        for (unsigned part = 0; part < entry->part_count; part++, devices->count++) {
            const struct device_info *info = &devices->list[devices->count]->info;
            log_info(LOG_DEVICE, "device %u is %s (%s, %s)", devices->count, info->name, info->kind,
                     text_size(info->memory_bytes).text);
        }
    }
    return !devices->has_gpu || cuda_connect(devices->list, devices->count, error) ||
           FAIL_AT(error, "cannot connect the GPUs: ");
}

void devices_close(struct devices *devices)
{
    while (devices->count) {
        struct device *device = devices->list[--devices->count];
        device->ops->close(device);
    }
    buffer_fini(&devices->names);
}
