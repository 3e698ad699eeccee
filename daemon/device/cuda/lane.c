#include "daemon/device/cuda/lane.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "daemon/device/cuda/checkpoint.h"
#include "daemon/device/cuda/gpu.h"

// A transfer behind a long kernel keeps its pieces all that time, so each lane may hold only a few.
#define LANE_MAX_STAGED (4 * STAGING_MAX_PIECE)

void lane_init(struct lane *lane, struct gpu *gpu)
{
    *lane = (struct lane){.gpu = gpu};
    list_init(&lane->link);
    list_init(&lane->unissued);
    list_init(&lane->in_flight);
    list_init(&lane->checkpoints);
    list_init(&lane->errand.link);
}

void lanes_fini(struct gpu *gpu)
{
    checkpoints_fini(gpu);
    for (size_t i = 0; i < DEVICE_MAX_STREAMS; i++) {
        if (gpu->lanes[i].stream) {
            driver.cuStreamDestroy(gpu->lanes[i].stream);
        }
    }
}

static bool lane_start_stopwatch(struct lane *lane, struct error *error)
{
    lane->stopwatch = checkpoint_take(lane->gpu, true, error);
    if (!lane->stopwatch) {
        return false;
    }
    lane->stopwatch->stopwatch.issued_ns = clock_now_ns();
    return CUDA(error, cuEventRecord, lane->stopwatch->stopwatch.start, lane->stream);
}

static bool has_routine(const struct command *command)
{
    return command->kind == COMMAND_ROUTINE || command->kind == COMMAND_PREPARE;
}

// What comes before a command's first step.
static bool lane_begin(struct lane *lane, const struct command *command, uint64_t now_ns,
                       struct error *error)
{
    if (!lane->stream && !board_create_stream(lane->gpu->board, lane->gpu->part,
                                              lane->gpu->stream_priorities[command->priority],
                                              &lane->stream, error)) {
        return false;
    }
    // If the GPU has already faulted, a checkpoint in front will show that this never started.
    if (list_is_empty(&lane->in_flight) && now_ns - lane->gpu->progress_ns > SILENCE_NS &&
        !checkpoint_add(lane, error)) {
        return false;
    }
    lane->issued_ns = now_ns;
    return lane_prepare_for(lane, command, error) && convoy_admit(lane, command, error) &&
           (!command->is_timed || lane_start_stopwatch(lane, error));
}

static bool lane_can_step(const struct lane *lane, const struct command *command)
{
    // A desk serves all lanes, so it must never wait for a client's kernel.
    bool may_block = command->kind == COMMAND_ROUTINE && command->routine->may_block;
    if (may_block && !list_is_empty(&lane->in_flight)) {
        return false;
    }
    for (unsigned i = 0; i < command->wait_count; i++) {
        struct mark mark = command->waits[i];
        struct lane *other = &lane->gpu->lanes[mark.stream];
        if (may_block ? other->ended < mark.sequence
                      : !lane_offer_checkpoint(other, mark.sequence)) {
            return false;
        }
    }
    return lane->staged_bytes + command_staging_size(command, lane->progress) <= LANE_MAX_STAGED;
}

static void lane_note_issued(struct lane *lane, struct command *command)
{
    lane->issued = command->mark.sequence;
    lane->work_ns += command->estimate_ns;
    lane->unmarked_work_ns += command->estimate_ns;
    lane->uncovered_work_ns += command->estimate_ns;
    lane->planned_ns += command->estimate_ns;
    lane->ends_in_upload = command->kind == COMMAND_UPLOAD && command->transfer.is_pinned;
    lane->ends_in_download = command->kind == COMMAND_DOWNLOAD;
    lane->progress = 0;
    lane->stage = STAGE_NONE;
    lane->awaited = command->is_awaited ? lane->issued : lane->awaited;
    list_remove(&command->link);
    lane->gpu->unissued_lane_count -= list_is_empty(&lane->unissued);
    list_append(&lane->in_flight, &command->link);
}

bool lane_end_step(struct lane *lane, bool is_issued, struct piece piece, struct error *error)
{
    struct gpu *gpu = lane->gpu;
    struct command *command = CONTAINER_OF(lane->unissued.next, struct command, link);
    if (!is_issued) {
        // After a fault every call fails, even one about an event that fired long ago.
        if (error->code == ERROR_FAULT || !CUDA(error, cuEventQuery, gpu->timing.anchor)) {
            // A launch that prints takes three calls, and its kernel may have got through.
            lane->progress += piece.size;
            return false;
        }
        command->failure = allocate_copy(error, sizeof(*error));
    }
    uint64_t progress = lane->progress;
    lane->staged_bytes += piece.size;
    lane->progress += piece.size;

    struct checkpoint *checkpoint = NULL;
    if (command->failure || !command_has_more(command, lane->progress)) {
        lane_note_issued(lane, command);
        checkpoint = lane->stopwatch;
        lane->stopwatch = NULL;
    }
    if (!checkpoint && !piece.bytes) {
        return lane_follow_up(lane, command, error);
    }
    if (!checkpoint && !(checkpoint = checkpoint_take(gpu, false, error))) {
        return false;
    }
    checkpoint->command = command;
    checkpoint->progress = progress;
    checkpoint->piece = piece;
    return checkpoint_record(lane, checkpoint, error);
}

bool lane_continue(struct lane *lane, size_t *done, struct error *error)
{
    bool is_graph = lane->stage == STAGE_CAPTURING || lane->stage == STAGE_BETWEEN_ROUNDS;
    return (is_graph ? lane_continue_graph : lane_continue_routine)(lane, done, error);
}

static bool lane_step(struct lane *lane, struct command *command, uint64_t now_ns,
                      struct error *error)
{
    struct gpu *gpu = lane->gpu;
    uint64_t size = command_staging_size(command, lane->progress);
    if (lane->progress == 0 && !lane_begin(lane, command, now_ns, error)) {
        return false;
    }
    if (has_routine(command) || command->kind == COMMAND_GRAPH) {
        size_t done = 0;
        lane->stage = has_routine(command) ? STAGE_BETWEEN_LEGS : STAGE_BETWEEN_ROUNDS;
        return lane_continue(lane, &done, error);
    }
    if (command->kind == COMMAND_LAUNCH && size == 0 && gpu->unissued_lane_count > 1 &&
        (lane->hand = crew_give(&gpu->crew, command, lane->stream))) {
        return true;
    }
    struct piece piece = {0};
    bool is_issued = (!size || staging_take(&gpu->staging, size, &piece, error)) &&
                     command_issue(gpu, command, lane->stream, lane->progress, &piece, error);
    return lane_end_step(lane, is_issued, piece, error);
}

static bool lane_relieve_hand(struct lane *lane, struct error *error)
{
    bool is_issued = lane->hand->is_issued;
    if (!is_issued) {
        *error = lane->hand->error;
    }
    hand_relieve(lane->hand);
    lane->hand = NULL;
    return is_issued;
}

bool lane_issue(struct lane *lane, uint64_t now_ns, size_t *done, struct error *error)
{
    if (lane->hand) {
        if (!hand_is_done(lane->hand)) {
            return true;
        }
        ++*done;
        if (!lane_end_step(lane, lane_relieve_hand(lane, error), (struct piece){0}, error)) {
            return false;
        }
    }
    if (lane->stage != STAGE_NONE && !lane_continue(lane, done, error)) {
        return false;
    }
    struct command *command = list_first(&lane->unissued, struct command, link);
    if (!command || lane->stage != STAGE_NONE || !lane_can_step(lane, command)) {
        return true;
    }
    ++*done;
    return lane_start_capture(lane, command) || lane_step(lane, command, now_ns, error);
}

void lane_stop_issuing(struct lane *lane)
{
    struct error ignored;
    while (lane->hand && !hand_is_done(lane->hand)) {
        clock_relax();
    }
    if (lane->hand && lane_relieve_hand(lane, &ignored)) {
        lane_note_issued(lane, CONTAINER_OF(lane->unissued.next, struct command, link));
    }
}
