// A trace in Chrome's JSON format, which Perfetto opens: a process for each device, a thread for
// each stream and a slice for each task. It is written as it grows, so memory does not. Names are
// made printable, since tools print them.
#pragma once

#include "protocol/json.h"

#include <grd.h>
#include <stdio.h>

struct trace_file {
    FILE *file;
    int error;            // the first errno
    struct track *tracks; // the streams seen so far
    bool has_events;
    uint64_t latest_us;
};

// A task that has run. `client` is the daemon's description of its owner, or NULL.
struct slice {
    uint64_t device;
    uint64_t stream;
    uint64_t start_us;
    uint64_t end_us;
    const char *name;
    const char *details; // members of a JSON object
    const cJSON *client;
};

void trace_file_begin(struct trace_file *trace, FILE *file, const grd_client *client,
                      uint64_t now_us);
void trace_file_add_slice(struct trace_file *trace, const struct slice *slice);
void trace_file_add_fault(struct trace_file *trace, const struct grd_fault_event *fault);
// Marks the place where events are missing.
void trace_file_add_gap(struct trace_file *trace, uint64_t dropped_count);
// `summary` has the members of a JSON object. Closes the file, and gives 0 or an errno.
int trace_file_end(struct trace_file *trace, const char *summary);

// Adds a member that holds a client's text.
void trace_put_name(struct buffer *out, const char *key, const char *name);
