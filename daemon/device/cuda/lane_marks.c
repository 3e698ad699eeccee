// Where a lane puts its checkpoints, and which of them are counted.
#include "base/clock.h"
#include "daemon/device/cuda/checkpoint.h"
#include "daemon/device/cuda/gpu.h"

// The most work that one counted checkpoint stands for, and so how late an end may be noticed.
#define MAX_UNCOVERED_WORK_NS (250 * NS_PER_US)
// Right behind an upload, a write to the ledger costs some 65 us while the link is busy both ways.
#define MAX_UNCOVERED_AT_UPLOAD_NS (2 * NS_PER_MS)
// Behind work that is longer than this, the next command has this time to come and share a write.
#define LINGER_NS (25 * NS_PER_US)
// A command that comes to be waited for only later holds up its follower by no more than this.
#define MAX_UNMARKED_WORK_NS (8 * NS_PER_US)

// A checkpoint now could land behind some of the command, which would then seem not to have
// started.
static bool is_in_midst(const struct lane *lane)
{
    return lane->hand || (lane->stage != STAGE_NONE && lane->stage != STAGE_CAPTURING);
}

static bool is_covered(const struct lane *lane)
{
    return max_u64(lane->covered, lane->ended) == lane->issued;
}

static bool is_too_much(const struct lane *lane, uint64_t more_ns)
{
    return lane->uncovered_work_ns + more_ns >
           (lane->ends_in_upload ? MAX_UNCOVERED_AT_UPLOAD_NS : MAX_UNCOVERED_WORK_NS);
}

bool lane_cover(struct lane *lane, struct error *error)
{
    lane->wants_cover = !is_covered(lane);
    return !lane->wants_cover || is_in_midst(lane) || checkpoint_add(lane, error);
}

bool lane_cover_if_due(struct lane *lane, uint64_t now_ns, struct error *error)
{
    bool is_fresh = now_ns - lane->issued_ns < MAX_UNCOVERED_WORK_NS;
    bool is_implied = is_fresh && (lane->followed == lane->issued || is_in_midst(lane));
    // More commands may come to share it, long before the GPU gets there.
    bool is_far_off = lane->covered > lane->ended && !is_too_much(lane, 0) &&
                      lane->work_ns > lane->uncovered_work_ns + 2 * MAX_UNCOVERED_WORK_NS;
    bool lingers = now_ns - lane->issued_ns < LINGER_NS && lane->uncovered_work_ns > LINGER_NS;
    return is_implied || is_far_off || lingers || lane_cover(lane, error);
}

bool lane_offer_checkpoint(struct lane *lane, uint64_t sequence)
{
    if (lane->issued < sequence) {
        return false;
    }
    bool is_held_up = is_in_midst(lane) && max_u64(lane->marked, lane->ended) < sequence;
    lane->wants_mark |= is_held_up;
    return !is_held_up;
}

static bool lane_wait_for(struct lane *lane, struct mark mark, struct error *error)
{
    struct lane *other = &lane->gpu->lanes[mark.stream];
    if (mark.sequence <= other->ended) {
        return true;
    }
    if (mark.sequence > other->marked && !checkpoint_add_uncounted(other, error)) {
        return false;
    }
    const struct checkpoint *checkpoint = checkpoint_behind(other, mark.sequence);
    other->followed = max_u64(other->followed, checkpoint->sequence);
    return CUDA(error, cuStreamWaitEvent, lane->stream, checkpoint->stopwatch.end, 0);
}

// When all that a command waits for in other lanes should have ended.
static uint64_t expect_waits_ns(const struct gpu *gpu, const struct command *command)
{
    uint64_t latest_ns = 0;
    for (unsigned i = 0; i < command->wait_count; i++) {
        struct mark mark = command->waits[i];
        const struct lane *other = &gpu->lanes[mark.stream];
        if (mark.sequence > other->ended) {
            uint64_t planned_ns = mark.sequence > other->marked
                                      ? other->planned_ns
                                      : checkpoint_behind(other, mark.sequence)->planned_ns;
            latest_ns = max_u64(latest_ns, planned_ns - other->gained_ns);
        }
    }
    return latest_ns;
}

bool lane_prepare_for(struct lane *lane, const struct command *command, struct error *error)
{
    uint64_t free_ns = max_u64(lane->planned_ns - lane->gained_ns, lane->issued_ns);
    uint64_t stall_ns = max_u64(free_ns, expect_waits_ns(lane->gpu, command)) - free_ns;
    uint64_t more_ns = stall_ns + command->estimate_ns;
    // A write in front of a download holds it up, and the one behind it is soon enough.
    bool is_short_download = command->kind == COMMAND_DOWNLOAD && command->transfer.is_pinned &&
                             more_ns < MAX_UNCOVERED_WORK_NS && !lane->ends_in_download;
    if ((command->is_apart || (is_too_much(lane, more_ns) && !is_short_download)) &&
        !lane_cover(lane, error)) {
        return false;
    }
    // A stall delays the news of only what is in front of it.
    lane->uncovered_work_ns += is_covered(lane) ? 0 : stall_ns;
    lane->planned_ns = free_ns + stall_ns + lane->gained_ns;
    for (unsigned i = 0; i < command->wait_count; i++) {
        if (!lane_wait_for(lane, command->waits[i], error)) {
            return false;
        }
    }
    return true;
}

bool lane_follow_up(struct lane *lane, const struct command *command, struct error *error)
{
    if (command->is_awaited || command->is_apart || lane->wants_cover) {
        return lane_cover(lane, error);
    }
    bool needs_mark =
        command->is_followed || lane->wants_mark || lane->unmarked_work_ns > MAX_UNMARKED_WORK_NS;
    return !needs_mark || checkpoint_add_uncounted(lane, error);
}
