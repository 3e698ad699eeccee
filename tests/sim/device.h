// A device that does nothing until it is told to. A command is queued by submit(), takes effect
// when its stream is run, and reaches collect() only once it has been reported, so a test can
// choose any order that the contract in device.h allows. Memory is the host's, and full of garbage.
// Whatever breaks the scheduler's side of that contract ends the process.
#pragma once

#include "tests/sim/kernel.h"

struct sim_stream {
    struct list queued;
    struct list unreported;
    enum priority priority;
    // The sequence numbers of the last command to get so far.
    uint64_t submitted;
    uint64_t run;
    uint64_t needed; // by commands of other streams that were reported
};

struct sim_device {
    struct device device;
    bool has_faulted; // then it runs nothing until it is restarted
    struct halt_report report;
    uint64_t free_bytes;
    bool is_isolated; // it reaches no other
    size_t queued_counts[COMMAND_UNPIN + 1];
    struct list regions; // slabs and variables
    struct list programs;
    struct list reported;
    unsigned stream_count;
    struct sim_stream *used_streams[DEVICE_MAX_STREAMS];
    struct sim_stream streams[DEVICE_MAX_STREAMS];
};

struct sim_device *sim_device_create(const struct device_info *info);

// The command that a stream could run now, or NULL.
struct command *sim_device_next(const struct sim_device *device, const struct sim_stream *stream);

// Runs that command. One that fails leaves garbage wherever it writes.
void sim_device_run(struct sim_device *device, struct sim_stream *stream, bool should_fail,
                    uint64_t now_ns);

// Lets collect() have a stream's oldest unreported command, and says whether there was one.
bool sim_device_report(struct sim_device *device, struct sim_stream *stream);

// Reports what those already reported have waited for, and says how far the rest may have got. The
// seed makes it less sure than it could be.
const struct halt_report *sim_device_halt(struct sim_device *device, uint64_t seed);
// Queues again the commands that ran and were never reported, as a restart would.
void sim_device_restart(struct sim_device *device);
