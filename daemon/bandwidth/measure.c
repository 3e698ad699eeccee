#include "daemon/bandwidth/measure.h"

#include "base/allocate.h"
#include "daemon/sched/chore.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

// Large enough that starting a copy hardly counts.
#define GPU_SAMPLE_SIZE (32 * MIB)
#define CPU_SAMPLE_SIZE (4 * MIB)
// The best counts. The first may have to touch the memory.
#define ROUND_COUNT 3
#define POLL_PERIOD_US 50

struct trial {
    struct sched *sched;
    struct engine *pinner;
    uint64_t size;
    char *host;
    bool is_pinned;
    unsigned slab_count;
    struct slab_memory slabs[MAX_DEVICES];

    struct job job;
    bool is_in_flight;
    struct error failure; // of the job
};

static void end_job(struct job *job)
{
    struct trial *trial = CONTAINER_OF(job, struct trial, job);
    trial->is_in_flight = false;
    trial->failure = job->command.failure ? *job->command.failure : (struct error){0};
}

static bool run(struct trial *trial, struct engine *engine, struct command command,
                struct error *error)
{
    trial->job = (struct job){.command = command, .end = end_job};
    trial->job.command.is_awaited = true;
    trial->is_in_flight = true;
    engine_add_job(engine, &engine->streams[SERVICE_STREAM], &trial->job, NULL);
    for (;;) {
        sched_run(trial->sched, clock_now_ns());
        if (!trial->is_in_flight) {
            *error = trial->failure;
            return error->code == ERROR_NONE;
        }
        const char *fault = engine->device->ops->failure(engine->device);
        if (fault) {
            return FAIL(error, ERROR_FAULT, "%s", fault);
        }
        usleep(POLL_PERIOD_US);
    }
}

static bool measure_link(struct trial *trial, unsigned from, unsigned to, double *rate,
                         struct error *error)
{
    struct engine *engines = trial->sched->engines;
    unsigned host = trial->sched->engine_count;
    struct command command = {
        .kind = from == host ? COMMAND_UPLOAD
                : to == host ? COMMAND_DOWNLOAD
                             : COMMAND_COPY,
        .is_timed = true,
        .transfer = {.from = from == host ? 0 : trial->slabs[from].address,
                     .to = to == host ? 0 : trial->slabs[to].address,
                     .host = trial->host,
                     .size = trial->size,
                     .is_pinned = trial->is_pinned,
                     .peer = from == host || to == host ? NULL : engines[from].device},
    };
    uint64_t best_ns = UINT64_MAX;
    for (unsigned round = 0; round < ROUND_COUNT; round++) {
        if (!run(trial, &engines[to == host ? from : to], command, error)) {
            return false;
        }
        best_ns = min_u64(best_ns, trial->job.command.end_ns - trial->job.command.start_ns);
    }
    *rate = (double)trial->size / (double)max_u64(best_ns, 1);
    return true;
}

static bool take_memory(struct trial *trial, struct error *error)
{
    char *host = mmap(NULL, trial->size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (host == MAP_FAILED) {
        return FAIL(error, ERROR_OUT_OF_MEMORY, "no host memory: %s", strerror(errno));
    }
    trial->host = host;
    if (trial->pinner) {
        struct device *device = trial->pinner->device;
        trial->is_pinned = device->ops->pin(device, host, trial->size, error);
        if (!trial->is_pinned) {
            return false;
        }
    }
    for (; trial->slab_count < trial->sched->engine_count; trial->slab_count++) {
        struct device *device = trial->sched->engines[trial->slab_count].device;
        if (!device->ops->slab_create(device, round_up(trial->size, device->info.slab_granularity),
                                      &trial->slabs[trial->slab_count], error)) {
            return false;
        }
    }
    return true;
}

// A device that has faulted keeps the job, and so all the rest, until the restart that follows.
static void trial_destroy(struct trial *trial)
{
    if (trial->is_pinned && !trial->is_in_flight) {
        struct error ignored;
        struct command unpin = {.kind = COMMAND_UNPIN,
                                .transfer = {.host = trial->host, .size = trial->size}};
        run(trial, trial->pinner, unpin, &ignored);
    }
    if (trial->is_in_flight) {
        return;
    }
    for (unsigned i = 0; i < trial->slab_count; i++) {
        struct device *device = trial->sched->engines[i].device;
        device->ops->slab_destroy(device, &trial->slabs[i]);
    }
    if (trial->host) {
        munmap(trial->host, trial->size);
    }
    free(trial);
}

bool measure_links(struct sched *sched, struct matrix *matrix, struct error *error)
{
    struct trial *trial = allocate(sizeof(*trial));
    trial->sched = sched;
    trial->pinner = chores_find_pinner(sched);
    trial->size = trial->pinner ? GPU_SAMPLE_SIZE : CPU_SAMPLE_SIZE;
    unsigned host = sched->engine_count;
    bool is_well = take_memory(trial, error);
    for (unsigned from = 0; from <= host; from++) {
        for (unsigned to = 0; is_well && to <= host; to++) {
            // Whatever `peer_copies` is now, since that may change.
            bool is_link = from == host || to == host || sched->links.peers[to] & DEVICE_BIT(from);
            if (from != to && is_link) {
                is_well = measure_link(trial, from, to, &matrix->rates[from][to], error);
            }
        }
    }
    trial_destroy(trial);
    return is_well;
}
