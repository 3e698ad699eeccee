#include "daemon/device/cuda/lane.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "daemon/device/cuda/gpu.h"

#include <stdlib.h>

// A transfer behind a long kernel keeps its pieces all that time, so each lane may hold only a few.
#define LANE_MAX_STAGED (4 * STAGING_MAX_PIECE)
// The most work that one checkpoint stands for, and so how late an end may be noticed.
#define MAX_UNCOVERED_WORK_NS (40 * NS_PER_US)
// After so long without progress the GPU may have faulted, which the driver reports only when it is
// asked, and some 20 ms late.
#define SILENCE_NS (200 * NS_PER_US)

struct checkpoint {
    struct list link;
    uint32_t count;             // that it writes to the ledger
    uint64_t sequence;          // of the last command that ends by it
    struct stopwatch stopwatch; // a plain checkpoint has only the end
    struct command *command;    // whose time or piece this is
    uint64_t progress;          // at which the piece begins
    struct piece piece;
};

void lane_init(struct lane *lane, struct gpu *gpu)
{
    *lane = (struct lane){.gpu = gpu};
    list_init(&lane->link);
    list_init(&lane->unissued);
    list_init(&lane->in_flight);
    list_init(&lane->checkpoints);
}

static size_t lane_index(const struct lane *lane)
{
    return (size_t)(lane - lane->gpu->lanes);
}

static void checkpoint_destroy(struct checkpoint *checkpoint)
{
    if (checkpoint->stopwatch.start) {
        driver.cuEventDestroy(checkpoint->stopwatch.start);
    }
    if (checkpoint->stopwatch.end) {
        driver.cuEventDestroy(checkpoint->stopwatch.end);
    }
    free(checkpoint);
}

void lanes_fini(struct gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(gpu->spare_checkpoints); i++) {
        list_each_safe(checkpoint, &gpu->spare_checkpoints[i], struct checkpoint, link) {
            checkpoint_destroy(checkpoint);
        }
    }
    for (size_t i = 0; i < DEVICE_MAX_STREAMS; i++) {
        if (gpu->lanes[i].stream) {
            driver.cuStreamDestroy(gpu->lanes[i].stream);
        }
    }
}

static struct checkpoint *checkpoint_take(struct gpu *gpu, bool is_timed, struct error *error)
{
    struct checkpoint *checkpoint =
        list_pop(&gpu->spare_checkpoints[is_timed], struct checkpoint, link);
    if (checkpoint) {
        return checkpoint;
    }
    checkpoint = allocate(sizeof(*checkpoint));
    list_init(&checkpoint->link);
    unsigned flags = is_timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING;
    if (!CUDA(error, cuEventCreate, &checkpoint->stopwatch.end, flags) ||
        (is_timed && !CUDA(error, cuEventCreate, &checkpoint->stopwatch.start, flags))) {
        checkpoint_destroy(checkpoint);
        return NULL;
    }
    return checkpoint;
}

static void checkpoint_give(struct lane *lane, struct checkpoint *checkpoint)
{
    if (checkpoint->piece.bytes) {
        lane->staged_bytes -= checkpoint->piece.size;
        staging_give(&checkpoint->piece);
    }
    checkpoint->command = NULL;
    list_remove(&checkpoint->link);
    list_append(&lane->gpu->spare_checkpoints[checkpoint->stopwatch.start != NULL],
                &checkpoint->link);
}

static bool checkpoint_record(struct lane *lane, struct checkpoint *checkpoint, struct error *error)
{
    checkpoint->sequence = lane->covered = lane->issued;
    lane->uncovered_work_ns = 0;
    checkpoint->count = ++lane->checkpoint_count;
    list_append(&lane->checkpoints, &checkpoint->link);
    return ledger_write(&lane->gpu->ledger, lane->stream, lane_index(lane), checkpoint->count,
                        error) &&
           CUDA(error, cuEventRecord, checkpoint->stopwatch.end, lane->stream);
}

static bool lane_add_checkpoint(struct lane *lane, struct error *error)
{
    struct checkpoint *checkpoint = checkpoint_take(lane->gpu, false, error);
    return checkpoint && checkpoint_record(lane, checkpoint, error);
}

bool lane_cover(struct lane *lane, struct error *error)
{
    return lane->covered == lane->issued || lane_add_checkpoint(lane, error);
}

// The first checkpoint behind a command that is covered and has not ended.
static struct checkpoint *checkpoint_behind(const struct lane *lane, uint64_t sequence)
{
    struct list *link = lane->checkpoints.next;
    while (CONTAINER_OF(link, struct checkpoint, link)->sequence < sequence) {
        link = link->next;
    }
    return CONTAINER_OF(link, struct checkpoint, link);
}

static bool lane_wait_for(struct lane *lane, struct mark mark, struct error *error)
{
    struct lane *other = &lane->gpu->lanes[mark.stream];
    if (mark.sequence <= other->ended) {
        return true;
    }
    if (mark.sequence > other->covered && !lane_cover(other, error)) {
        return false;
    }
    CUevent event = checkpoint_behind(other, mark.sequence)->stopwatch.end;
    return CUDA(error, cuStreamWaitEvent, lane->stream, event, 0);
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
        !lane_add_checkpoint(lane, error)) {
        return false;
    }
    bool may_take_long = command->wait_count || command->is_apart ||
                         lane->uncovered_work_ns + command->estimate_ns > MAX_UNCOVERED_WORK_NS;
    if (may_take_long && !lane_cover(lane, error)) {
        return false;
    }
    for (unsigned i = 0; i < command->wait_count; i++) {
        if (!lane_wait_for(lane, command->waits[i], error)) {
            return false;
        }
    }
    return !command->is_timed || lane_start_stopwatch(lane, error);
}

static bool lane_can_step(const struct lane *lane, const struct command *command)
{
    for (unsigned i = 0; i < command->wait_count; i++) {
        if (lane->gpu->lanes[command->waits[i].stream].issued < command->waits[i].sequence) {
            return false;
        }
    }
    return lane->staged_bytes + command_staging_size(command, lane->progress) <= LANE_MAX_STAGED;
}

static void lane_note_issued(struct lane *lane, struct command *command)
{
    lane->issued = command->mark.sequence;
    lane->uncovered_work_ns += command->estimate_ns;
    lane->progress = 0;
    lane->awaited = command->is_awaited ? lane->issued : lane->awaited;
    list_remove(&command->link);
    lane->gpu->unissued_lane_count -= list_is_empty(&lane->unissued);
    list_append(&lane->in_flight, &command->link);
}

// What comes after a step. If the driver refused it, `error` says why.
static bool lane_end_step(struct lane *lane, bool is_issued, struct piece piece,
                          struct error *error)
{
    struct gpu *gpu = lane->gpu;
    struct command *command = CONTAINER_OF(lane->unissued.next, struct command, link);
    if (!is_issued) {
        // After a fault every call fails, even one about an event that fired long ago.
        struct error fault;
        if (error->code == ERROR_FAULT || !CUDA(&fault, cuEventQuery, gpu->timing.anchor)) {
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
        return !(command->is_awaited || command->is_followed || command->is_apart) ||
               lane_cover(lane, error);
    }
    if (!checkpoint && !(checkpoint = checkpoint_take(gpu, false, error))) {
        return false;
    }
    checkpoint->command = command;
    checkpoint->progress = progress;
    checkpoint->piece = piece;
    return checkpoint_record(lane, checkpoint, error);
}

static bool lane_step(struct lane *lane, struct command *command, uint64_t now_ns,
                      struct error *error)
{
    struct gpu *gpu = lane->gpu;
    uint64_t size = command_staging_size(command, lane->progress);
    if (lane->progress == 0 && !lane_begin(lane, command, now_ns, error)) {
        return false;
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
    struct command *command = list_first(&lane->unissued, struct command, link);
    if (!command || !lane_can_step(lane, command)) {
        return true;
    }
    ++*done;
    return lane_step(lane, command, now_ns, error);
}

// Without `error`, these read no times and cannot fail.
static bool lane_pass_to(struct lane *lane, const struct checkpoint *last, struct error *error);

// What a command waited for has ended too, and must not be reported later than it.
static bool lane_end_first(struct lane *lane, struct error *error)
{
    struct command *command = CONTAINER_OF(list_shift(&lane->in_flight), struct command, link);
    list_append(&lane->gpu->ended, &command->link);
    lane->ended++;
    for (unsigned i = 0; i < command->wait_count; i++) {
        struct mark mark = command->waits[i];
        struct lane *other = &lane->gpu->lanes[mark.stream];
        if (mark.sequence > other->ended &&
            !lane_pass_to(other, checkpoint_behind(other, mark.sequence), error)) {
            return false;
        }
    }
    return true;
}

static bool lane_pass(struct lane *lane, struct checkpoint *checkpoint, struct error *error)
{
    struct command *command = checkpoint->command;
    bool reads_time = command && checkpoint->stopwatch.start && error;
    if (reads_time && !timing_read(&lane->gpu->timing, &checkpoint->stopwatch, &command->start_ns,
                                   &command->end_ns, error)) {
        return false;
    }
    if (command && checkpoint->piece.bytes && !command->failure) {
        command_land(command, checkpoint->progress, &checkpoint->piece);
    }
    while (lane->ended < checkpoint->sequence) {
        if (!lane_end_first(lane, error)) {
            return false;
        }
    }
    checkpoint_give(lane, checkpoint);
    return true;
}

static bool lane_pass_to(struct lane *lane, const struct checkpoint *last, struct error *error)
{
    for (struct checkpoint *first = NULL; first != last;) {
        first = CONTAINER_OF(lane->checkpoints.next, struct checkpoint, link);
        if (!lane_pass(lane, first, error)) {
            return false;
        }
    }
    return true;
}

// The newest checkpoint up to a count in the ledger, or NULL.
static struct checkpoint *lane_last_reached(const struct lane *lane, uint32_t count)
{
    struct checkpoint *reached = NULL;
    list_each(checkpoint, &lane->checkpoints, struct checkpoint, link) {
        if ((int32_t)(checkpoint->count - count) > 0) {
            break;
        }
        reached = checkpoint;
    }
    return reached;
}

static bool checkpoint_ask(const struct checkpoint *checkpoint, bool *has_fired,
                           struct error *error)
{
    CUresult result = driver.cuEventQuery(checkpoint->stopwatch.end);
    *has_fired = result == CUDA_SUCCESS;
    return result == CUDA_ERROR_NOT_READY || driver_check(result, "cuEventQuery", error);
}

bool lane_poll(struct lane *lane, uint64_t now_ns, size_t *done, struct error *error)
{
    struct gpu *gpu = lane->gpu;
    const struct checkpoint *first = list_first(&lane->checkpoints, struct checkpoint, link);
    const struct checkpoint *last =
        lane_last_reached(lane, ledger_read(&gpu->ledger, lane_index(lane)));
    bool has_fired = true;
    if (!last && first && now_ns - max_u64(gpu->progress_ns, gpu->asked_ns) > SILENCE_NS) {
        gpu->asked_ns = now_ns;
        return checkpoint_ask(first, &has_fired, error);
    }
    // The event, which has the time, comes just after the write.
    if (last && last->stopwatch.start && !checkpoint_ask(last, &has_fired, error)) {
        return false;
    }
    if (!last || !has_fired) {
        return true;
    }
    ++*done;
    gpu->progress_ns = now_ns;
    return lane_pass_to(lane, last, error);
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

void lane_settle(struct lane *lane, uint32_t count)
{
    const struct checkpoint *last = lane_last_reached(lane, count);
    if (last) {
        lane_pass_to(lane, last, NULL);
    }
}

uint64_t lane_last_started(const struct lane *lane)
{
    const struct command *next = list_first(&lane->in_flight, struct command, link);
    for (unsigned i = 0; next && i < next->wait_count; i++) {
        if (lane->gpu->lanes[next->waits[i].stream].ended < next->waits[i].sequence) {
            return lane->ended;
        }
    }
    // A checkpoint that carries a piece may lie inside a command.
    const struct checkpoint *first = list_first(&lane->checkpoints, struct checkpoint, link);
    if (first) {
        return first->command ? first->command->mark.sequence : first->sequence;
    }
    return lane->issued + (lane->progress > 0);
}
