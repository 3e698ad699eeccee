#include "daemon/device/cuda/board.h"

#include "base/allocate.h"
#include "base/clock.h"

#include <stdlib.h>

// The driver rounds a group's size up, so the largest size that gives enough groups is found by
// trying. Keeping clusters of multiprocessors whole could leave a quarter of an H100 unused.
static bool divide(const struct board *board, CUdevResource *groups, struct error *error)
{
    CUdevResource whole = {0};
    if (!CUDA(error, cuDeviceGetDevResource, board->handle, &whole, CU_DEV_RESOURCE_TYPE_SM)) {
        return false;
    }
    error_set(error, ERROR_BAD_REQUEST, "its %u multiprocessors do not make %u parts",
              whole.sm.smCount, board->part_count);
    for (unsigned size = whole.sm.smCount / board->part_count; size; size--) {
        unsigned count = board->part_count;
        CUdevResource rest = {0};
        if (CUDA(error, cuDevSmResourceSplitByCount, groups, &count, &whole, &rest,
                 CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, size) &&
            count == board->part_count) {
            return true;
        }
    }
    return false;
}

static bool split(struct board *board, struct error *error)
{
    CUdevResource groups[MAX_DEVICES] = {0};
    if (!driver_find_green_functions(error) || !divide(board, groups, error)) {
        return false;
    }
    board->part_multiprocessors = groups[0].sm.smCount;
    for (unsigned i = 0; i < board->part_count; i++) {
        CUdevResourceDesc description = NULL;
        CUgreenCtx part = NULL;
        if (!CUDA(error, cuDevResourceGenerateDesc, &description, &groups[i], 1) ||
            !CUDA(error, cuGreenCtxCreate, &part, description, board->handle,
                  CU_GREEN_CTX_DEFAULT_STREAM)) {
            return false;
        }
        board->parts[i] = part;
    }
    return true;
}

struct board *board_open(unsigned ordinal, unsigned part_count, struct error *error)
{
    struct board *board = allocate(sizeof(*board));
    board->references = 1;
    board->part_count = part_count;
    // It is mostly held for a few instructions, so a thread that finds it taken should not sleep.
    board->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    board->loading = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (!CUDA(error, cuDeviceGet, &board->handle, (int)ordinal) ||
        !CUDA(error, cuDevicePrimaryCtxRetain, &board->context, board->handle) ||
        !CUDA(error, cuCtxSetCurrent, board->context) || (part_count > 1 && !split(board, error))) {
        board_release(board);
        return NULL;
    }
    board->readers[board->reader_count++] = board->handle;
    return board;
}

struct board *board_retain(struct board *board)
{
    board->references++;
    return board;
}

void board_release(struct board *board)
{
    if (--board->references) {
        return;
    }
    for (unsigned i = 0; i < board->part_count && board->parts[i]; i++) {
        driver.cuGreenCtxDestroy(board->parts[i]);
    }
    if (board->context) {
        driver.cuDevicePrimaryCtxRelease(board->handle);
    }
    free(board);
}

bool board_create_stream(const struct board *board, unsigned part, int priority, CUstream *stream,
                         struct error *error)
{
    return board->parts[part]
               ? CUDA(error, cuGreenCtxStreamCreate, stream, board->parts[part],
                      CU_STREAM_NON_BLOCKING, priority)
               : CUDA(error, cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, priority);
}

bool board_begin_work(struct board *board)
{
    pthread_mutex_lock(&board->lock);
    bool is_alone = board->busy_count++ == 0;
    pthread_mutex_unlock(&board->lock);
    return is_alone;
}

void board_end_work(struct board *board)
{
    board->busy_count--;
}

void board_fail(struct board *board, const struct error *failure)
{
    if (!atomic_exchange(&board->is_failing, true)) {
        board->failure = *failure;
        atomic_store(&board->has_failed, true);
    }
    while (!atomic_load(&board->has_failed)) {
        clock_relax();
    }
}
