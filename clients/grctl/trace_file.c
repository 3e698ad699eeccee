#include "clients/grctl/trace_file.h"

#include "base/hash.h"
#include "base/text.h"
#include "clients/grctl/grctl.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

// Viewers take process and thread 0 for the kernel's idle task, and expect no two threads to share
// a number. So device 2 is process 3000, and its stream 5 is thread 3006.
#define THREADS_PER_PROCESS 1000

struct track {
    uint64_t thread;
    uint64_t end_us; // of its last slice
    UT_hash_handle hh;
};

static uint64_t process_of(uint64_t device)
{
    return (device + 1) * THREADS_PER_PROCESS;
}

static void put_text(struct trace_file *trace, const char *text)
{
    if (!trace->error && fputs(text, trace->file) < 0) {
        trace->error = errno;
    }
}

void trace_put_name(struct buffer *out, const char *key, const char *name)
{
    struct buffer printable = {0};
    text_append_printable(&printable, name);
    json_put_string(out, key, buffer_string(&printable));
    buffer_fini(&printable);
}

static struct buffer event_begin(const char *phase, const char *name, uint64_t device)
{
    struct buffer event = {0};
    json_begin_object(&event, NULL);
    json_put_string(&event, "ph", phase);
    trace_put_name(&event, "name", name);
    json_put_unsigned(&event, "pid", process_of(device));
    return event;
}

// Every event ends with its "args", which this closes too.
static void event_end(struct trace_file *trace, struct buffer *event)
{
    json_end_object(event);
    json_end_object(event);
    if (event->failed && !trace->error) {
        trace->error = ENOMEM;
    }
    put_text(trace, trace->has_events ? ",\n" : "\n");
    put_text(trace, buffer_string(event));
    trace->has_events = true;
    buffer_fini(event);
}

static void add_label(struct trace_file *trace, const char *kind, uint64_t device, uint64_t thread,
                      char *label)
{
    struct buffer event = event_begin("M", kind, device);
    json_put_unsigned(&event, "tid", thread);
    json_begin_object(&event, "args");
    trace_put_name(&event, "name", label);
    event_end(trace, &event);
    free(label);
}

void trace_file_begin(struct trace_file *trace, FILE *file, const grd_client *client,
                      uint64_t now_us)
{
    *trace = (struct trace_file){.file = file, .latest_us = now_us};
    put_text(trace, "{\"traceEvents\":[");
    const struct grd_device *device;
    for (size_t i = 0; (device = grd_device(client, i)); i++) {
        add_label(trace, "process_name", i, process_of(i),
                  allocate_format("device %zu (%s)", i, device->name));
    }
}

static struct track *find_track(struct trace_file *trace, uint64_t device, uint64_t stream)
{
    uint64_t thread = process_of(device) + 1 + stream;
    struct track *track = NULL;
    HASH_FIND(hh, trace->tracks, &thread, sizeof(thread), track);
    if (!track) {
        track = allocate(sizeof(*track));
        track->thread = thread;
        HASH_ADD(hh, trace->tracks, thread, sizeof(thread), track);
        add_label(trace, "thread_name", device, thread, allocate_format("stream %" PRIu64, stream));
    }
    return track;
}

void trace_file_add_slice(struct trace_file *trace, const struct slice *slice)
{
    struct track *track = find_track(trace, slice->device, slice->stream);
    uint64_t start_us = slice->start_us;
    uint64_t end_us = max_u64(slice->end_us, start_us);
    // A stream runs one task at a time, but a GPU's clock is matched with the host's only so well.
    // Perfetto would drop a slice that starts inside another and ends after it.
    if (end_us >= track->end_us) {
        start_us = max_u64(start_us, track->end_us);
        track->end_us = end_us;
    }
    trace->latest_us = max_u64(trace->latest_us, end_us);

    struct buffer event = event_begin("X", slice->name, slice->device);
    json_put_unsigned(&event, "tid", track->thread);
    json_put_unsigned(&event, "ts", start_us);
    json_put_unsigned(&event, "dur", end_us - start_us);
    json_begin_object(&event, "args");
    buffer_append_string(&event, slice->details);
    if (slice->client) {
        trace_put_name(&event, "client_name", text_of(slice->client, "name"));
        trace_put_name(&event, "user", text_of(slice->client, "user"));
    }
    event_end(trace, &event);
}

// `scope` is "p" for a mark on one device, and "g" for one on all.
static struct buffer mark_begin(const char *name, const char *scope, uint64_t device,
                                uint64_t time_us)
{
    struct buffer event = event_begin("i", name, device);
    json_put_string(&event, "s", scope);
    json_put_unsigned(&event, "ts", time_us);
    json_begin_object(&event, "args");
    return event;
}

void trace_file_add_fault(struct trace_file *trace, const struct grd_fault_event *fault)
{
    uint64_t time_us = fault->time_us < 0 ? trace->latest_us : (uint64_t)fault->time_us;
    struct buffer event = mark_begin(grd_code_name(fault->code), "p", fault->device, time_us);
    trace_put_name(&event, "message", fault->message);
    trace_put_name(&event, "kernel", fault->kernel);
    trace_put_name(&event, "client_name", fault->name);
    trace_put_name(&event, "user", fault->user);
    event_end(trace, &event);
}

void trace_file_add_gap(struct trace_file *trace, uint64_t dropped_count)
{
    struct buffer event = mark_begin("events dropped", "g", 0, trace->latest_us);
    json_put_unsigned(&event, "count", dropped_count);
    event_end(trace, &event);
}

int trace_file_end(struct trace_file *trace, const char *summary)
{
    put_text(trace, "\n],\"otherData\":{");
    put_text(trace, summary);
    put_text(trace, "}}\n");
    if (fclose(trace->file) != 0 && !trace->error) {
        trace->error = errno;
    }
    struct track *track = trace->tracks;
    HASH_CLEAR(hh, trace->tracks);
    for (struct track *next; track; track = next) {
        next = track->hh.next;
        free(track);
    }
    return trace->error;
}
