#include "daemon/device/cuda/convoy.h"

#include "daemon/device/cuda/checkpoint.h"
#include "daemon/device/cuda/gpu.h"

// A shorter upload is hardly longer than the wait for another stream, and a longer one would keep
// those behind it for too long.
#define MIN_UPLOAD_SIZE (1 * MIB)
#define MAX_UPLOAD_SIZE (8 * MIB)

// Only an upload with nothing in its way joins, so that the convoy never waits for a kernel.
static bool joins(const struct lane *lane, const struct command *command)
{
    if (command->kind != COMMAND_UPLOAD || !command->transfer.is_pinned ||
        !command->transfer.sender || command->transfer.size < MIN_UPLOAD_SIZE ||
        command->transfer.size > MAX_UPLOAD_SIZE || !list_is_empty(&lane->in_flight)) {
        return false;
    }
    for (unsigned i = 0; i < command->wait_count; i++) {
        if (lane->gpu->lanes[command->waits[i].stream].ended < command->waits[i].sequence) {
            return false;
        }
    }
    return true;
}

// NULL unless the upload is in flight, with a checkpoint right behind it.
static const struct checkpoint *find_end(const struct gpu *gpu, struct mark upload)
{
    const struct lane *lane = &gpu->lanes[upload.stream];
    if (upload.sequence <= lane->ended || upload.sequence > lane->marked) {
        return NULL;
    }
    const struct checkpoint *checkpoint = checkpoint_behind(lane, upload.sequence);
    return checkpoint->sequence == upload.sequence ? checkpoint : NULL;
}

bool convoy_admit(struct lane *lane, const struct command *command, struct error *error)
{
    if (!joins(lane, command)) {
        return true;
    }
    struct convoy *convoy = &lane->gpu->convoy;
    struct convoy_place *place = &convoy->last[convoy->oldest];
    const struct checkpoint *ahead =
        place->sender == command->transfer.sender ? find_end(lane->gpu, place->mark) : NULL;
    *place = (struct convoy_place){command->transfer.sender, command->mark};
    convoy->oldest = (convoy->oldest + 1) % CONVOY_WIDTH;
    return !ahead || CUDA(error, cuStreamWaitEvent, lane->stream, ahead->stopwatch.end, 0);
}
