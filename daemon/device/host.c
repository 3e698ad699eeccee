// Touching, pinning and unmapping memory are slow, so they happen on libuv's pool, and unpinning
// is a chore. A slab that is destroyed therefore lingers: until it is no longer being pinned, then
// until it is unpinned, and then until it is unmapped.
#include "daemon/device/host.h"

#include "base/allocate.h"
#include "base/memfd.h"
#include "base/text.h"
#include "daemon/log.h"
#include "daemon/sched/chore.h"

#include <assert.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Whole pages of any size.
#define SLAB_GRANULARITY (64 * KIB)
// Filling or emptying a mapping locks the whole address space, which the loop needs too.
#define STEP_SIZE MIB
// The pool has four threads, and clients wait for its other work.
#define MAX_PINNING 2
// Each is a mapping, of which a process may have only so many.
#define MAX_AWAITING_UNPIN 1024

struct host {
    struct device device;
    uv_loop_t *loop;
    struct sched *sched;
    struct device_waker waker;
    struct engine *pinner; // NULL if no device wants pinned memory
    struct list unpinned;  // slabs that wait for their turn
    unsigned pinning_count;
    size_t slab_count; // with those that linger
    size_t awaiting_unpin_count;
    uint64_t awaiting_unpin_bytes;
};

struct host_slab {
    struct host *host;
    struct list link;
    char *bytes;
    uint64_t size;
    bool is_pinning;
    bool is_pinned;
    atomic_bool is_destroyed;
    struct job unpinning;

    // Another thread's while `labour` is queued.
    uv_work_t labour;
    bool has_been_pinned;
    struct error failure;
};

static struct host *host_of(struct device *device)
{
    return CONTAINER_OF(device, struct host, device);
}

static uint64_t memory_bytes(void)
{
    uint64_t allowed = uv_get_constrained_memory();
    return min_u64(uv_get_total_memory(), allowed ? allowed : UINT64_MAX);
}

uint64_t host_budget_bytes(uint64_t setting)
{
    return setting ? setting : memory_bytes() / 2;
}

static void unmap(uv_work_t *labour)
{
    const struct host_slab *slab = CONTAINER_OF(labour, struct host_slab, labour);
    for (uint64_t at = 0; at < slab->size; at += STEP_SIZE) {
        madvise(slab->bytes + at, min_u64(STEP_SIZE, slab->size - at), MADV_REMOVE);
    }
    munmap(slab->bytes, slab->size);
}

static void on_unmapped(uv_work_t *labour, int status)
{
    (void)status;
    struct host_slab *slab = CONTAINER_OF(labour, struct host_slab, labour);
    slab->host->slab_count--;
    free(slab);
}

// Whether so much lingers for want of an idle GPU that it is worth draining that.
static bool is_piling_up(const struct host *host)
{
    const struct sched *sched = host->sched;
    return host->awaiting_unpin_count > MAX_AWAITING_UNPIN ||
           host->awaiting_unpin_bytes > sched->memory.pools[sched->engine_count].budget_bytes / 4;
}

static void pin(uv_work_t *labour)
{
    struct host_slab *slab = CONTAINER_OF(labour, struct host_slab, labour);
    struct device *device = slab->host->pinner->device;
    for (uint64_t at = 0; at < slab->size && !slab->is_destroyed; at += STEP_SIZE) {
        madvise(slab->bytes + at, min_u64(STEP_SIZE, slab->size - at), MADV_POPULATE_WRITE);
    }
    slab->has_been_pinned =
        !slab->is_destroyed && device->ops->pin(device, slab->bytes, slab->size, &slab->failure);
}

static void on_pinned(uv_work_t *labour, int status);

// While a long kernel holds up the unpinning, new slabs stay unpinned, so the pile cannot grow by
// them.
static void start_pinning(struct host *host)
{
    while (host->pinning_count < MAX_PINNING && !is_piling_up(host) &&
           !list_is_empty(&host->unpinned)) {
        struct host_slab *slab = list_pop(&host->unpinned, struct host_slab, link);
        host->pinning_count++;
        slab->is_pinning = true;
        uv_queue_work(host->loop, &slab->labour, pin, on_pinned);
    }
}

static void on_unpinned(struct job *unpinning)
{
    struct host_slab *slab = CONTAINER_OF(unpinning, struct host_slab, unpinning);
    struct host *host = slab->host;
    host->awaiting_unpin_count--;
    host->awaiting_unpin_bytes -= slab->size;
    uv_queue_work(host->loop, &slab->labour, unmap, on_unmapped);
    start_pinning(host);
}

static void give_back(struct host_slab *slab)
{
    struct host *host = slab->host;
    if (!slab->is_pinned) {
        uv_queue_work(host->loop, &slab->labour, unmap, on_unmapped);
        return;
    }
    slab->unpinning = (struct job){
        .command = {.kind = COMMAND_UNPIN, .transfer = {.host = slab->bytes, .size = slab->size}},
        .end = on_unpinned,
    };
    host->awaiting_unpin_count++;
    host->awaiting_unpin_bytes += slab->size;
    chore_add(host->pinner, &slab->unpinning, is_piling_up(host));
    // The scheduler destroys slabs last, when it has already looked for chores.
    host->waker.wake(host->waker.context);
}

static void on_pinned(uv_work_t *labour, int status)
{
    (void)status;
    struct host_slab *slab = CONTAINER_OF(labour, struct host_slab, labour);
    struct host *host = slab->host;
    host->pinning_count--;
    slab->is_pinning = false;
    slab->is_pinned = slab->has_been_pinned;
    if (slab->is_destroyed) {
        give_back(slab);
    } else if (!slab->is_pinned && slab->failure.code != ERROR_FAULT) {
        log_warning(LOG_MEMORY, "cannot pin %s of host memory, so copies of it are slower: %s",
                    text_size(slab->size).text, slab->failure.message);
    }
    start_pinning(host);
}

static bool slab_fail(uint64_t size, struct error *error)
{
    return FAIL(error, ERROR_OUT_OF_MEMORY, "cannot get %s of host memory: %s",
                text_size(size).text, strerror(errno));
}

static bool host_slab_adopt(struct device *device, struct slab_memory *memory, struct error *error)
{
    struct host *host = host_of(device);
    char *bytes =
        mmap(NULL, memory->size, PROT_READ | PROT_WRITE, MAP_SHARED, memory->descriptor, 0);
    if (bytes == MAP_FAILED) {
        slab_fail(memory->size, error);
        close(memory->descriptor);
        return false;
    }
    // Starting a compiler must not copy the mapping.
    madvise(bytes, memory->size, MADV_DONTFORK);
    struct host_slab *slab = allocate(sizeof(*slab));
    slab->host = host;
    slab->bytes = bytes;
    slab->size = memory->size;
    list_init(&slab->link);
    memory->address = (device_address)bytes;
    memory->handle = (uint64_t)slab;
    host->slab_count++;
    if (host->pinner) {
        list_append(&host->unpinned, &slab->link);
        start_pinning(host);
    }
    return true;
}

static bool host_slab_create(struct device *device, uint64_t size, struct slab_memory *memory,
                             struct error *error)
{
    *memory =
        (struct slab_memory){.size = size, .descriptor = memfd_create_sealed("grd-host", size)};
    return memory->descriptor < 0 ? slab_fail(size, error) : host_slab_adopt(device, memory, error);
}

static void host_slab_destroy(struct device *device, const struct slab_memory *memory)
{
    (void)device;
    struct host_slab *slab = (struct host_slab *)memory->handle;
    // The mapping keeps the pages, so this is quick.
    close(memory->descriptor);
    slab->is_destroyed = true;
    list_remove(&slab->link);
    if (!slab->is_pinning) {
        give_back(slab);
    }
}

static bool host_slab_is_pinned(struct device *device, const struct slab_memory *memory)
{
    (void)device;
    return ((const struct host_slab *)memory->handle)->is_pinned;
}

static void host_close(struct device *device)
{
    assert(host_is_empty(device));
    free(host_of(device));
}

static const struct device_ops host_ops = {
    .slab_create = host_slab_create,
    .slab_adopt = host_slab_adopt,
    .slab_destroy = host_slab_destroy,
    .slab_is_pinned = host_slab_is_pinned,
    .close = host_close,
};

struct device *host_open(uv_loop_t *loop, struct sched *sched, struct device_waker waker)
{
    struct host *host = allocate(sizeof(*host));
    *host = (struct host){
        .device = {&host_ops,
                   {.kind = "host",
                    .name = "the host",
                    .memory_bytes = memory_bytes(),
                    .slab_granularity = SLAB_GRANULARITY,
                    .slabs_start_zeroed = true}},
        .loop = loop,
        .sched = sched,
        .waker = waker,
        .pinner = chores_find_pinner(sched),
    };
    list_init(&host->unpinned);
    return &host->device;
}

bool host_is_empty(struct device *device)
{
    return host_of(device)->slab_count == 0;
}
