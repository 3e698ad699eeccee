#include "daemon/device/cpu/executor.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "daemon/device/cpu/loader.h"
#include "daemon/device/cpu/pool.h"
#include "daemon/device/cpu/runner.h"

#include <stdlib.h>

// A multiple of every fill pattern's size.
#define PIECE_BYTES (256 * KIB)
#define PIECE_NS 25e3

struct execution {
    struct job job;
    struct outcome outcome;
    struct executor *executor;
};

struct executor {
    struct pool *pool;
    struct crash *crash;
    executor_callback *done;
    void *context;
    unsigned processor_count;
    struct execution executions[DEVICE_MAX_STREAMS];
    struct grd_runner *runners[]; // one for each worker that has run a launch
};

static double launch_thread_count(const struct launch *launch)
{
    return (double)launch->grid[0] * launch->grid[1] * launch->grid[2] * launch->block[0] *
           launch->block[1] * launch->block[2];
}

static bool execution_run_blocks(struct job *job, unsigned worker, uint64_t begin, uint64_t end)
{
    struct execution *execution = CONTAINER_OF(job, struct execution, job);
    struct outcome *outcome = &execution->outcome;
    struct grd_runner **runner = &execution->executor->runners[worker];
    if (!*runner) {
        struct error error;
        *runner = runner_create(execution->executor->processor_count, &error);
        if (!*runner) {
            outcome_fail(outcome, &error);
            return false;
        }
    }
    const struct loaded_kernel *kernel = outcome->command->launch.function->handle;
    crash_watch(execution->executor->crash, outcome);
    runner_run(*runner, outcome, kernel->entry, begin, end);
    crash_watch(NULL, NULL);
    return !outcome->has_failed;
}

static uint64_t command_size(const struct command *command)
{
    return command->kind == COMMAND_FILL ? command->fill.size : command->transfer.size;
}

static void fill_piece(char *to, uint64_t size, const unsigned char *pattern, unsigned pattern_size)
{
    memcpy(to, pattern, pattern_size);
    for (uint64_t filled = pattern_size; filled < size; filled *= 2) {
        memcpy(to + filled, to, min_u64(filled, size - filled));
    }
}

static bool execution_run_pieces(struct job *job, unsigned worker, uint64_t begin, uint64_t end)
{
    (void)worker;
    const struct command *command = CONTAINER_OF(job, struct execution, job)->outcome.command;
    uint64_t limit = min_u64(end * PIECE_BYTES, command_size(command));
    for (uint64_t offset = begin * PIECE_BYTES; offset < limit; offset += PIECE_BYTES) {
        uint64_t size = min_u64(PIECE_BYTES, limit - offset);
        if (command->kind == COMMAND_FILL) {
            fill_piece((char *)command->fill.to + offset, size, command->fill.pattern,
                       command->fill.pattern_size);
            continue;
        }
        char *host = command->transfer.host;
        char *from = command->kind == COMMAND_UPLOAD ? host : (char *)command->transfer.from;
        char *to = command->kind == COMMAND_DOWNLOAD ? host : (char *)command->transfer.to;
        memcpy(to + offset, from + offset, size);
    }
    return true;
}

static bool execution_run_loader(struct job *job, unsigned worker, uint64_t begin, uint64_t end)
{
    (void)worker, (void)begin, (void)end;
    struct outcome *outcome = &CONTAINER_OF(job, struct execution, job)->outcome;
    struct error error;
    if (outcome->command->kind == COMMAND_UNLOAD) {
        loader_unload(outcome->command->program);
    } else if (!loader_load(outcome->command->program, &error)) {
        outcome_fail(outcome, &error);
    }
    return true;
}

static void execution_finish(struct job *job)
{
    struct execution *execution = CONTAINER_OF(job, struct execution, job);
    struct command *command = execution->outcome.command;
    command->start_ns = job->start_ns;
    command->end_ns = clock_now_ns();
    if (command->kind == COMMAND_LAUNCH && !command->failure) {
        struct loaded_kernel *kernel = command->launch.function->handle;
        cost_record(&kernel->history, launch_thread_count(&command->launch), job->spent_ns);
    }
    outcome_fini(&execution->outcome);
    execution->executor->done(execution->executor->context, command);
}

static struct job command_job(const struct command *command)
{
    switch (command->kind) {
    case COMMAND_LAUNCH: {
        const struct launch *launch = &command->launch;
        const struct loaded_kernel *kernel = launch->function->handle;
        uint64_t block_count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
        double work_ns =
            cost_predict_ns(&kernel->history, launch_thread_count(launch), command->estimate_ns);
        return (struct job){.run = execution_run_blocks,
                            .item_count = block_count,
                            .item_ns = work_ns / (double)block_count};
    }
    case COMMAND_LOAD:
    case COMMAND_UNLOAD:
        return (struct job){.run = execution_run_loader, .item_count = 1};
    default: {
        uint64_t piece_count = round_up(command_size(command), PIECE_BYTES) / PIECE_BYTES;
        return (struct job){.run = execution_run_pieces,
                            .item_count = max_u64(piece_count, 1),
                            .item_ns = PIECE_NS};
    }
    }
}

void executor_start(struct executor *executor, struct command *command)
{
    struct execution *execution = &executor->executions[command->mark.stream];
    execution->executor = executor;
    outcome_init(&execution->outcome, command);
    execution->job = command_job(command);
    execution->job.priority = command->priority;
    execution->job.finish = execution_finish;
    pool_submit(executor->pool, &execution->job);
}

struct executor *executor_create(unsigned processor_count, struct crash *crash,
                                 executor_callback *done, void *context, struct error *error)
{
    struct pool *pool = pool_create(processor_count, DEVICE_MAX_STREAMS, error);
    if (!pool) {
        return NULL;
    }
    struct executor *executor = allocate(
        sizeof(*executor) + (processor_count + DEVICE_MAX_STREAMS) * sizeof(struct grd_runner *));
    executor->pool = pool;
    executor->crash = crash;
    executor->done = done;
    executor->context = context;
    executor->processor_count = processor_count;
    return executor;
}

void executor_destroy(struct executor *executor)
{
    pool_destroy(executor->pool);
    for (unsigned i = 0; i < executor->processor_count + DEVICE_MAX_STREAMS; i++) {
        if (executor->runners[i]) {
            runner_destroy(executor->runners[i]);
        }
    }
    free(executor);
}
