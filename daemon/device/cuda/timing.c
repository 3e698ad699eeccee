#include "daemon/device/cuda/timing.h"

#include "base/clock.h"

// Elapsed times are floats, so they are precise only over a short span.
#define ANCHOR_LIFE_NS (500 * NS_PER_MS)

bool timing_init(struct timing *timing, const struct board *board, unsigned part,
                 struct error *error)
{
    return board_create_stream(board, part, 0, &timing->stream, error) &&
           CUDA(error, cuEventCreate, &timing->anchor, CU_EVENT_DEFAULT) &&
           timing_refresh(timing, error);
}

void timing_fini(struct timing *timing)
{
    if (timing->anchor) {
        driver.cuEventDestroy(timing->anchor);
    }
    if (timing->stream) {
        driver.cuStreamDestroy(timing->stream);
    }
}

bool timing_refresh(struct timing *timing, struct error *error)
{
    if (timing->anchor_ns && clock_now_ns() < timing->anchor_ns + ANCHOR_LIFE_NS) {
        return true;
    }
    // The first round only wakes the stream.
    for (int round = 0; round < 2; round++) {
        uint64_t before_ns = clock_now_ns();
        if (!CUDA(error, cuEventRecord, timing->anchor, timing->stream) ||
            !CUDA(error, cuEventSynchronize, timing->anchor)) {
            return false;
        }
        timing->anchor_ns = before_ns + (clock_now_ns() - before_ns) / 2;
    }
    return true;
}

bool timing_read(struct timing *timing, struct stopwatch *stopwatch, uint64_t *start_ns,
                 uint64_t *end_ns, struct error *error)
{
    float length_ms = 0;
    float since_anchor_ms = 0;
    if (!CUDA(error, cuEventElapsedTime, &length_ms, stopwatch->start, stopwatch->end) ||
        !CUDA(error, cuEventElapsedTime, &since_anchor_ms, timing->anchor, stopwatch->end)) {
        return false;
    }
    uint64_t length_ns = (uint64_t)((double)length_ms * 1e6);
    uint64_t guess_ns = timing->anchor_ns + (uint64_t)(int64_t)((double)since_anchor_ms * 1e6);
    *end_ns = min_u64(max_u64(guess_ns, stopwatch->issued_ns + length_ns), clock_now_ns());
    *start_ns = max_u64(*end_ns - length_ns, stopwatch->issued_ns);
    timing->anchor_ns += *end_ns - guess_ns;

    if (*end_ns > timing->anchor_ns + ANCHOR_LIFE_NS) {
        CUevent retired = timing->anchor;
        timing->anchor = stopwatch->end;
        timing->anchor_ns = *end_ns;
        stopwatch->end = retired;
    }
    return true;
}
