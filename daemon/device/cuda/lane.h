// A lane is one stream, as the GPU's worker sees it. Its commands are first unissued and then in
// flight. A checkpoint is an event for other streams to wait for, which costs next to nothing. A
// *counted* one has a write to the ledger in front: once it is passed, all before it has ended, and
// until then nothing behind it has started. That stalls the stream for 2 us, so a run of short
// commands that nobody waits to hear of shares one, or is known to have ended only because a
// command that waited for it has.
#pragma once

#include "daemon/device/cuda/crew.h"
#include "daemon/device/cuda/desk.h"
#include "daemon/device/cuda/staging.h"
#include "daemon/device/cuda/timing.h"
#include "daemon/device/device.h"

struct checkpoint;
struct gpu;

// Where a routine or a graph is that has begun, and is not yet wholly issued.
enum stage {
    STAGE_NONE,
    STAGE_BETWEEN_LEGS,
    STAGE_AT_DESK,
    STAGE_AT_GATE,
    STAGE_CAPTURING, // nothing of it has reached the stream
    STAGE_BETWEEN_ROUNDS,
};

struct lane {
    struct gpu *gpu;
    CUstream stream;  // made at first use
    struct list link; // among the busy lanes
    struct list unissued;
    struct list in_flight;
    struct list checkpoints;
    // Sequence numbers, each of the last command that:
    uint64_t issued;
    uint64_t awaited;
    uint64_t followed; // another lane waits for
    uint64_t marked;   // has a checkpoint behind it
    uint64_t covered;  // has a counted one
    uint64_t ended;
    uint32_t checkpoint_count; // of counted ones; it wraps around
    // As soon as the command that has begun is issued.
    bool wants_mark;
    bool wants_cover;
    // What its commands in flight are expected to take: all, and those behind each of these two.
    uint64_t work_ns;
    uint64_t unmarked_work_ns;
    uint64_t uncovered_work_ns;
    // When its commands should have ended, by their estimates and their waits. The lane's plans all
    // come true `gained_ns` sooner, which is by how much it has beaten them so far.
    uint64_t planned_ns;
    uint64_t gained_ns;
    bool ends_in_upload; // from pinned memory
    bool ends_in_download;
    uint64_t issued_ns; // when the last began to be issued
    uint64_t polled_ns;
    uint64_t staged_bytes;
    // Of the first unissued command, if it has begun.
    uint64_t progress; // in staged bytes, a routine's steps or a graph's rounds
    struct checkpoint *stopwatch;
    struct hand *hand; // that is launching it
    enum stage stage;
    struct errand errand;
};

void lane_init(struct lane *lane, struct gpu *gpu);
// Frees the streams and events of all of a GPU's lanes, which are idle.
void lanes_fini(struct gpu *gpu);

// In these five, false means that the GPU has failed for good. They count what they get done.

// Takes one step, if the commands that it waits for are issued.
bool lane_issue(struct lane *lane, uint64_t now_ns, size_t *done, struct error *error);
// Takes one step of a routine or graph that has begun, if there is one and it can.
bool lane_continue(struct lane *lane, size_t *done, struct error *error);
// Puts a counted checkpoint behind the issued commands, unless there is one. In the midst of a
// command, that is put off.
bool lane_cover(struct lane *lane, struct error *error);
// The same, unless their ends can be learnt later at less cost.
bool lane_cover_if_due(struct lane *lane, uint64_t now_ns, struct error *error);
// Moves the commands that have ended to the GPU's `ended`.
bool lane_poll(struct lane *lane, uint64_t now_ns, size_t *done, struct error *error);

// These three serve a GPU that halts, and make no call to the driver.

// Waits for its hand, if it has one, but never for a desk.
void lane_stop_issuing(struct lane *lane);
// Ends the commands up to a count in the ledger.
void lane_settle(struct lane *lane, uint32_t count);
// For each lane, the last command that may have started, once all are settled.
void lanes_find_started(const struct gpu *gpu, uint64_t *started);

// The rest is for a lane's own files.

// Places the checkpoints and waits that go before a command, and those that go behind it.
bool lane_prepare_for(struct lane *lane, const struct command *command, struct error *error);
bool lane_follow_up(struct lane *lane, const struct command *command, struct error *error);
// Whether a stream can be made to wait for one of this lane's commands. If only a command that has
// begun is in the way, a checkpoint will follow that.
bool lane_offer_checkpoint(struct lane *lane, uint64_t sequence);

// What comes after a command's step, or a routine's last. If the driver refused it, `error` says
// why. False means that the GPU has failed for good.
bool lane_end_step(struct lane *lane, bool is_issued, struct piece piece, struct error *error);
// lane_continue(), for each of the two.
bool lane_continue_routine(struct lane *lane, size_t *done, struct error *error);
bool lane_continue_graph(struct lane *lane, size_t *done, struct error *error);
// Sends a graph that is stale to be captured, and says whether it has. All that it waits for is
// issued, so no other lane is at it.
bool lane_start_capture(struct lane *lane, const struct command *command);
// Reads the finding that a gate's checkpoint has brought.
void lane_land_gate(struct lane *lane, const struct checkpoint *checkpoint);
