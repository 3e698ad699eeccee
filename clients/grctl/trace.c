// `grctl trace`: follows every client's task events, and writes those that ran to a file.
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "clients/grctl/commands.h"
#include "clients/grctl/trace_file.h"
#include "clients/grctl/units.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define DEFAULT_PATH "grd-trace.json"
// How long a signal may go unnoticed.
#define POLL_MS 50

// Events give a client only by its number, and a `status` the rest.
struct owner {
    uint64_t number;
    cJSON *description; // NULL if it left too soon
    UT_hash_handle hh;
};

struct recording {
    struct grctl *grctl;
    struct trace_file trace;
    struct owner *owners;
    bool has_stranger; // an owner that the daemon has not been asked about
    // Callbacks may not ask, so their slices wait here.
    struct waiting_slice {
        struct slice slice;
        const struct owner *owner;
    } * waiting;
    size_t waiting_count;

    uint64_t task_count;
    uint64_t untimed_count;
    uint64_t dropped_count;
};

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal_number)
{
    (void)signal_number;
    is_interrupted = true;
}

// A second signal ends the process, in case the daemon has hung.
static void catch_signals(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action;
        sigaction(signals[i], NULL, &action);
        // A script's background job starts with SIGINT ignored, but nohup means it.
        if (signals[i] != SIGHUP || action.sa_handler != SIG_IGN) {
            action = (struct sigaction){.sa_handler = interrupt};
            action.sa_flags = (int)(SA_RESTART | SA_RESETHAND);
            sigaction(signals[i], &action, NULL);
        }
    }
}

static struct owner *find_owner(struct recording *recording, uint64_t number)
{
    struct owner *owner = NULL;
    HASH_FIND(hh, recording->owners, &number, sizeof(number), owner);
    if (!owner) {
        owner = allocate(sizeof(*owner));
        owner->number = number;
        HASH_ADD(hh, recording->owners, number, sizeof(number), owner);
        recording->has_stranger = true;
    }
    return owner;
}

static void note_owners(struct recording *recording, const cJSON *status)
{
    bool had_stranger = recording->has_stranger;
    const cJSON *clients = json_get(status, "clients");
    const cJSON *client;
    cJSON_ArrayForEach(client, clients) {
        struct owner *owner = find_owner(recording, number_of(client, "id"));
        if (!owner->description) {
            owner->description = cJSON_Duplicate(client, true);
        }
    }
    recording->has_stranger = had_stranger;
}

static bool ask_for_owners(struct recording *recording)
{
    recording->has_stranger = false;
    cJSON *status = grctl_ask(recording->grctl, "status", NULL);
    bool is_answered = status;
    note_owners(recording, status);
    cJSON_Delete(status);
    return is_answered;
}

static char *describe_task(const struct grd_task_event *task)
{
    struct buffer out = {0};
    json_put_unsigned(&out, "task", task->task);
    json_put_unsigned(&out, "client", task->client);
    json_put_signed(&out, "id", task->request);
    if (*task->tag) {
        trace_put_name(&out, "tag", task->tag);
    }
    if (task->code != GRD_ERROR_NONE) {
        json_put_string(&out, "error", grd_code_name(task->code));
    }
    json_put_signed(&out, "waited_us",
                    task->start_us > task->queued_us ? task->start_us - task->queued_us : 0);
    json_begin_array(&out, "parents");
    for (size_t i = 0; i < task->parent_count; i++) {
        json_put_unsigned(&out, NULL, task->parents[i]);
    }
    json_end_array(&out);
    char *details = allocate_string(buffer_string(&out));
    buffer_fini(&out);
    return details;
}

static void on_task(void *context, const struct grd_task_event *task)
{
    struct recording *recording = context;
    const struct owner *owner = find_owner(recording, task->client);
    bool has_ended = strcmp(task->state, "done") == 0 || strcmp(task->state, "failed") == 0;
    if (!has_ended || task->device < 0 || task->stream < 0) {
        return;
    }
    if (task->start_us < 0 || task->end_us < 0) {
        recording->untimed_count++;
        return;
    }
    recording->waiting = reallocate_array(recording->waiting, recording->waiting_count + 1,
                                          sizeof(*recording->waiting));
    recording->waiting[recording->waiting_count++] = (struct waiting_slice){
        .slice = {.device = (uint64_t)task->device,
                  .stream = (uint64_t)task->stream,
                  .start_us = (uint64_t)task->start_us,
                  .end_us = (uint64_t)task->end_us,
                  .name = allocate_string(task->name),
                  .details = describe_task(task)},
        .owner = owner,
    };
}

static void write_waiting(struct recording *recording)
{
    for (size_t i = 0; i < recording->waiting_count; i++) {
        struct slice *slice = &recording->waiting[i].slice;
        slice->client = recording->waiting[i].owner->description;
        trace_file_add_slice(&recording->trace, slice);
        free((char *)slice->name);
        free((char *)slice->details);
    }
    recording->task_count += recording->waiting_count;
    recording->waiting_count = 0;
}

static void on_fault(void *context, const struct grd_fault_event *fault)
{
    trace_file_add_fault(&((struct recording *)context)->trace, fault);
}

static void on_dropped(void *context, uint64_t count)
{
    struct recording *recording = context;
    recording->dropped_count += count;
    trace_file_add_gap(&recording->trace, count);
}

static bool subscribe(struct grctl *grctl, unsigned topics)
{
    return grd_subscribe(grctl->client, topics, GRD_WAIT) >= 0 || grctl_fail_call(grctl);
}

static bool record(struct recording *recording, uint64_t until_ns)
{
    struct grctl *grctl = recording->grctl;
    for (uint64_t now_ns; !is_interrupted && (now_ns = clock_now_ns()) < until_ns;) {
        int timeout_ms = (int)min_u64((until_ns - now_ns) / NS_PER_MS + 1, POLL_MS);
        if (grd_poll(grctl->client, timeout_ms) < 0) {
            return grctl_fail_call(grctl);
        }
        if (recording->has_stranger && !ask_for_owners(recording)) {
            return false;
        }
        // More strangers may have come during that request.
        if (!recording->has_stranger) {
            write_waiting(recording);
        }
        if (recording->trace.error) {
            return true;
        }
    }
    // The daemon tells of dropped events once it has room, so one more reply follows the last.
    return subscribe(grctl, 0) && ask_for_owners(recording);
}

static void recording_fini(struct recording *recording)
{
    struct owner *owner = recording->owners;
    HASH_CLEAR(hh, recording->owners);
    for (struct owner *next; owner; owner = next) {
        next = owner->hh.next;
        cJSON_Delete(owner->description);
        free(owner);
    }
    free(recording->waiting);
}

static void print_trace(struct buffer *out, const cJSON *summary)
{
    uint64_t count = number_of(summary, "tasks");
    buffer_format(out, "Wrote %" PRIu64 " task%s to ", count, plural(count));
    text_append_printable(out, text_of(summary, "file"));
    buffer_append_string(out, ". Open it at https://ui.perfetto.dev\n");
}

static void warn_of_losses(const struct recording *recording)
{
    if (recording->dropped_count) {
        grctl_remark("the trace has gaps: grd dropped %" PRIu64 " event%s that came faster than "
                     "it could send them. A larger max_unsent gives more room",
                     recording->dropped_count, plural(recording->dropped_count));
    }
    if (recording->untimed_count) {
        grctl_remark(
            "the trace lacks %" PRIu64 " task%s that grd did not time, as when work is "
            "on a device before the trace begins. \"grctl set timers on\" times every task",
            recording->untimed_count, plural(recording->untimed_count));
    }
}

// The file is made whole even if the daemon was lost.
static bool finish(struct recording *recording, const char *path)
{
    struct grctl *grctl = recording->grctl;
    write_waiting(recording);
    struct buffer counts = {0};
    json_put_unsigned(&counts, "tasks", recording->task_count);
    json_put_unsigned(&counts, "untimed_tasks", recording->untimed_count);
    json_put_unsigned(&counts, "dropped_events", recording->dropped_count);
    int error = trace_file_end(&recording->trace, buffer_string(&counts));
    char *text = allocate_format("{%s}", buffer_string(&counts));
    cJSON *summary = allocated(cJSON_Parse(text));
    cJSON_AddStringToObject(summary, "file", path);
    free(text);
    buffer_fini(&counts);
    if (error) {
        cJSON_Delete(summary);
        return grctl_fail(grctl, EXIT_REFUSED, "cannot write %s: %s", path, strerror(error));
    }
    warn_of_losses(recording);
    if (strcmp(path, "-") == 0) {
        cJSON_Delete(summary);
        return true;
    }
    return grctl_show(grctl, summary, print_trace);
}

// Nothing is overwritten until the daemon has agreed.
static bool begin(struct recording *recording, const char *path)
{
    struct grctl *grctl = recording->grctl;
    cJSON *status = grctl_ask(grctl, "status", NULL);
    uint64_t now_us = number_of(status, "uptime_us");
    bool is_answered = status;
    note_owners(recording, status);
    cJSON_Delete(status);
    if (!is_answered) {
        return false;
    }
    if (!subscribe(grctl, GRD_TOPIC_TASK | GRD_TOPIC_FAULT | GRD_TOPIC_ALL_CLIENTS)) {
        return grctl->status == EXIT_DENIED &&
               grctl_fail(grctl, EXIT_DENIED,
                          "a trace shows every user's tasks, so it takes an administrator");
    }
    FILE *file = strcmp(path, "-") == 0 ? stdout : fopen(path, "we");
    if (!file) {
        return grctl_fail(grctl, EXIT_REFUSED, "cannot write %s: %s", path, strerror(errno));
    }
    trace_file_begin(&recording->trace, file, grctl->client, now_us);
    struct grd_callbacks callbacks = {
        .context = recording,
        .task = on_task,
        .fault = on_fault,
        .dropped = on_dropped,
    };
    grd_set_callbacks(grctl->client, &callbacks);
    return true;
}

bool run_trace(struct grctl *grctl)
{
    const char *path = grctl->options[OPTION_OUTPUT] ? grctl->options[OPTION_OUTPUT] : DEFAULT_PATH;
    uint64_t duration_ms = 0;
    if (grctl->word_count && !read_duration(grctl, "TIME", grctl->words[0], 1, &duration_ms)) {
        return false;
    }
    struct recording recording = {.grctl = grctl};
    bool is_well = begin(&recording, path);
    if (is_well) {
        catch_signals();
        if (duration_ms) {
            grctl_remark("recording for %s", describe_duration(duration_ms * 1000).text);
        } else {
            grctl_remark("recording until Ctrl-C");
        }
        is_well =
            record(&recording, duration_ms ? clock_now_ns() + duration_ms * NS_PER_MS : UINT64_MAX);
        is_well &= finish(&recording, path);
        grd_set_callbacks(grctl->client, NULL);
    }
    recording_fini(&recording);
    return is_well;
}
