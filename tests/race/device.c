#include "tests/race/device.h"

#include "base/allocate.h"
#include "tests/sim/check.h"

#include <math.h>

enum unit {
    UNIT_MULTIPROCESSORS,
    UNIT_UPLOAD,
    UNIT_DOWNLOAD,
    UNIT_FIRST_NVLINK, // then one for each peer
    UNIT_COUNT = UNIT_FIRST_NVLINK + HOST_DEVICE_COUNT,
};

// A command, from its submission until it is collected.
struct flight {
    struct list in_stream;
    struct list in_state; // running or ended
    struct command *command;
    unsigned unit;
    double width;   // of its unit
    double left_ns; // at full speed
    double speed;
    uint64_t issued_ns;
    uint64_t start_ns;
    uint64_t end_ns;
};

static struct timed_device *timed_of(struct device *device)
{
    return CONTAINER_OF(device, struct timed_device, device);
}

static void need_kernel(struct flight *flight, const struct effort *effort)
{
    flight->unit = UNIT_MULTIPROCESSORS;
    flight->width = effort_width(effort);
    flight->left_ns = effort_duration_ns(effort);
}

// Fills and copies within a device are kernels, of a thread for each 16 bytes.
static void need_sweep(struct flight *flight, uint64_t bytes)
{
    need_kernel(flight, &(struct effort){.threads = bytes / 16 + 1, .bytes = bytes});
}

static void need_link(struct flight *flight, unsigned unit, double rate)
{
    flight->unit = unit;
    flight->width = 1;
    flight->left_ns = COMMAND_NS + (double)flight->command->transfer.size / rate;
}

static void need_peer(struct timed_device *device, struct flight *flight)
{
    unsigned peer = timed_of(flight->command->transfer.peer)->index;
    double rate = host_nvlink_rate(peer, device->index);
    CHECK(rate, "device %u cannot reach device %u", device->index, peer);
    need_link(flight, UNIT_FIRST_NVLINK + peer, rate);
}

static void describe_needs(struct timed_device *device, struct flight *flight)
{
    const struct command *command = flight->command;
    switch (command->kind) {
    case COMMAND_LAUNCH:
        need_kernel(flight, command->launch.arguments[0]);
        break;
    case COMMAND_UPLOAD:
        need_link(flight, UNIT_UPLOAD, PCIE_RATE);
        break;
    case COMMAND_DOWNLOAD:
        need_link(flight, UNIT_DOWNLOAD, PCIE_RATE);
        break;
    case COMMAND_COPY:
        if (command->transfer.peer) {
            need_peer(device, flight);
        } else {
            need_sweep(flight, 2 * command->transfer.size);
        }
        break;
    default:
        need_sweep(flight, command->kind == COMMAND_FILL ? command->fill.size : 0);
    }
}

static bool has_waited(const struct timed_device *device, const struct command *command)
{
    for (unsigned i = 0; i < command->wait_count; i++) {
        if (device->streams[command->waits[i].stream].ended < command->waits[i].sequence) {
            return false;
        }
    }
    return true;
}

static void start_flights(struct timed_device *device)
{
    list_each_safe(stream, &device->stalled, struct timed_stream, in_stalled) {
        struct flight *flight = list_first(&stream->flights, struct flight, in_stream);
        if (flight->issued_ns > device->now_ns) {
            device->next_ns = min_u64(device->next_ns, flight->issued_ns);
        } else if (has_waited(device, flight->command)) {
            flight->start_ns = device->now_ns;
            list_append(&device->running, &flight->in_state);
            list_remove(&stream->in_stalled);
        }
    }
}

static void share_units(struct timed_device *device)
{
    double taken[UNIT_COUNT] = {0};
    list_each(flight, &device->running, struct flight, in_state) {
        double share = fmin(flight->width, 1 - taken[flight->unit]);
        taken[flight->unit] += share;
        flight->speed = share / flight->width;
        // A sliver that rounding has left would put its end beyond what the clock can hold.
        if (flight->speed > 1e-6) {
            uint64_t end_ns = device->now_ns + (uint64_t)ceil(flight->left_ns / flight->speed);
            device->next_ns = min_u64(device->next_ns, end_ns);
        }
    }
}

static void end_flight(struct timed_device *device, struct flight *flight)
{
    struct timed_stream *stream = &device->streams[flight->command->mark.stream];
    flight->end_ns = device->now_ns;
    list_remove(&flight->in_stream);
    list_remove(&flight->in_state);
    list_append(&device->ended, &flight->in_state);
    stream->ended++;
    if (!list_is_empty(&stream->flights)) {
        list_append(&device->stalled, &stream->in_stalled);
    }
}

void timed_device_advance(struct timed_device *device, uint64_t until_ns)
{
    while (device->next_ns <= until_ns) {
        double elapsed_ns = (double)(device->next_ns - device->now_ns);
        device->now_ns = device->next_ns;
        device->next_ns = UINT64_MAX;
        list_each_safe(flight, &device->running, struct flight, in_state) {
            flight->left_ns -= elapsed_ns * flight->speed;
            if (flight->left_ns <= 0) {
                end_flight(device, flight);
            }
        }
        start_flights(device);
        share_units(device);
    }
}

uint64_t timed_device_notice_ns(const struct timed_device *device)
{
    const struct flight *flight = list_first(&device->ended, struct flight, in_state);
    return flight ? flight->end_ns + NOTICE_NS : UINT64_MAX;
}

static void timed_submit(struct device *base, struct list *commands)
{
    struct timed_device *device = timed_of(base);
    for (struct command *command; (command = list_pop(commands, struct command, link));) {
        struct timed_stream *stream = &device->streams[command->mark.stream];
        struct flight *flight = allocate(sizeof(*flight));
        flight->command = command;
        describe_needs(device, flight);
        device->thread_free_ns = max_u64(device->thread_free_ns, *device->loop_ns) + ISSUE_NS;
        flight->issued_ns = device->thread_free_ns;
        if (list_is_empty(&stream->flights)) {
            list_append(&device->stalled, &stream->in_stalled);
            device->next_ns = min_u64(device->next_ns, flight->issued_ns);
        }
        list_append(&stream->flights, &flight->in_stream);
    }
}

static void timed_collect(struct device *base, struct list *finished)
{
    struct timed_device *device = timed_of(base);
    while (timed_device_notice_ns(device) <= *device->loop_ns) {
        struct flight *flight = list_pop(&device->ended, struct flight, in_state);
        // As with events on a GPU, the time spent waiting for a unit counts.
        if (flight->command->is_timed) {
            flight->command->start_ns = flight->start_ns;
            flight->command->end_ns = flight->end_ns;
        }
        list_append(finished, &flight->command->link);
        free(flight);
    }
}

static bool timed_slab_create(struct device *base, uint64_t size, struct slab_memory *slab,
                              struct error *error)
{
    (void)error;
    struct timed_device *device = timed_of(base);
    *slab = (struct slab_memory){.address = device->next_address, .size = size, .descriptor = -1};
    device->next_address += size;
    *device->loop_ns += SLAB_NS;
    return true;
}

static void timed_slab_destroy(struct device *device, const struct slab_memory *slab)
{
    (void)device;
    (void)slab;
}

static bool timed_slab_is_pinned(struct device *device, const struct slab_memory *slab)
{
    (void)device;
    (void)slab;
    return true;
}

static bool timed_reaches(struct device *device, struct device *other)
{
    return host_nvlink_rate(timed_of(other)->index, timed_of(device)->index) > 0;
}

static const char *timed_failure(struct device *device)
{
    (void)device;
    return NULL;
}

static void timed_close(struct device *device)
{
    free(timed_of(device));
}

static const struct device_ops timed_ops = {
    .slab_create = timed_slab_create,
    .slab_destroy = timed_slab_destroy,
    .reaches = timed_reaches,
    .slab_is_pinned = timed_slab_is_pinned,
    .submit = timed_submit,
    .collect = timed_collect,
    .failure = timed_failure,
    .close = timed_close,
};

struct timed_device *timed_device_create(unsigned index, uint64_t *loop_ns)
{
    struct timed_device *device = allocate(sizeof(*device));
    device->device.ops = &timed_ops;
    device->device.info = (struct device_info){
        .kind = "simulated",
        .name = "V100",
        .memory_bytes = V100_MEMORY_BYTES,
        .slab_granularity = 2 * MIB,
        .chores_need_idle = true,
        .multiprocessors = V100_MULTIPROCESSORS,
        .full_threads = V100_FULL_THREADS,
    };
    device->index = index;
    device->loop_ns = loop_ns;
    device->next_ns = UINT64_MAX;
    device->next_address = GIB;
    list_init(&device->stalled);
    list_init(&device->running);
    list_init(&device->ended);
    for (size_t i = 0; i < DEVICE_MAX_STREAMS; i++) {
        list_init(&device->streams[i].flights);
    }
    return device;
}

struct timed_device *timed_device_create_host(uint64_t *loop_ns)
{
    struct timed_device *host = timed_device_create(HOST_DEVICE_COUNT, loop_ns);
    host->device.info.memory_bytes = 512 * GIB;
    host->device.info.slabs_start_zeroed = true;
    return host;
}
