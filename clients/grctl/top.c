// `grctl top`: the load of devices, users and clients, again and again. On a terminal each frame
// replaces the last; elsewhere, and as JSON, they follow one another. libgrd carries the connection
// through a restart in place. On a terminal top also outlasts a daemon that stops.
#include "base/clock.h"
#include "base/text.h"
#include "clients/grctl/commands.h"
#include "clients/grctl/load.h"
#include "clients/grctl/screen.h"
#include "clients/grctl/status.h"
#include "clients/grctl/units.h"

#include <errno.h>

#define DEFAULT_INTERVAL_MS 1000
#define MIN_INTERVAL_MS 10

struct top {
    struct grctl *grctl;
    uint64_t interval_ms;
    uint64_t frames_left;
    uint64_t due_ns;
    cJSON *status; // the last sample, or NULL while the daemon is away
};

static void print_frame(struct buffer *out, const cJSON *status)
{
    static printer *const parts[] = {print_summary, print_devices, print_users, print_clients};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_string(out, i ? "\n" : "");
        parts[i](out, status);
    }
}

static void print_spaced_frame(struct buffer *out, const cJSON *status)
{
    print_frame(out, status);
    buffer_append_string(out, "\n");
}

// The daemon remembers users who have long left.
static void drop_absent_users(cJSON *status)
{
    cJSON *users = cJSON_GetObjectItemCaseSensitive(status, "users");
    for (cJSON *user = users ? users->child : NULL, *next; user; user = next) {
        next = user->next;
        if (!number_of(json_get(user, "holds"), "clients") && !number_of(user, "memory") &&
            cJSON_GetNumberValue(json_get(user, "load")) == 0) {
            cJSON_Delete(cJSON_DetachItemViaPointer(users, user));
        }
    }
}

// Takes a sample, and sets when the next is due. Gives a frame for the caller to delete, or NULL
// after a failure and for a first sample, which has nothing to be compared with.
static cJSON *take_sample(struct top *top)
{
    cJSON *earlier = top->status;
    top->status = grctl_ask(top->grctl, "status", NULL);
    cJSON *frame = NULL;
    if (top->status && earlier) {
        frame = cJSON_Duplicate(top->status, true);
        load_measure(frame, earlier);
        drop_absent_users(frame);
        load_sort(frame, "users");
        load_sort(frame, "clients");
        top->frames_left--;
    }
    bool is_first = top->status && !earlier;
    uint64_t pause_ms = is_first ? min_u64(top->interval_ms, LOAD_GLANCE_MS) : top->interval_ms;
    top->due_ns = clock_now_ns() + pause_ms * NS_PER_MS;
    cJSON_Delete(earlier);
    return frame;
}

static void sleep_until(uint64_t due_ns)
{
    struct timespec due = {(time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL) == EINTR) {
    }
}

static bool run_in_sequence(struct top *top)
{
    while (top->frames_left) {
        sleep_until(top->due_ns);
        if (!grctl_show(top->grctl, take_sample(top), print_spaced_frame)) {
            return false;
        }
    }
    return true;
}

// Gives false for a failure that waiting will not mend.
static bool update(struct top *top, struct buffer *text)
{
    struct grctl *grctl = top->grctl;
    cJSON *frame = take_sample(top);
    if (frame) {
        text->size = 0;
        print_frame(text, frame);
        cJSON_Delete(frame);
    } else if (grctl->status == EXIT_UNREACHABLE) {
        text->size = 0;
        buffer_append_string(text, "Waiting for grd to come back; q quits.\n");
        text_append_printable(text, buffer_string(&grctl->complaint));
        buffer_append_string(text, "\n");
        grctl_disconnect(grctl);
    }
    return grctl->status == EXIT_DONE;
}

static bool run_on_screen(struct top *top)
{
    struct buffer text = {0};
    bool is_well = true;
    screen_open();
    while (is_well && top->frames_left && screen_show(buffer_string(&text), top->due_ns)) {
        is_well = update(top, &text);
    }
    screen_close();
    // The last of a count of frames stays, to be read.
    if (top->frames_left == 0) {
        return grctl_write(top->grctl, &text);
    }
    buffer_fini(&text);
    return is_well;
}

bool run_top(struct grctl *grctl)
{
    const char *interval = grctl->options[OPTION_INTERVAL];
    const char *count = grctl->options[OPTION_COUNT];
    struct top top = {
        .grctl = grctl,
        .interval_ms = DEFAULT_INTERVAL_MS,
        .frames_left = UINT64_MAX,
    };
    if ((interval &&
         !read_duration(grctl, "--interval", interval, MIN_INTERVAL_MS, &top.interval_ms)) ||
        (count && !read_number(grctl, "--count", count, 1, &top.frames_left))) {
        return false;
    }
    cJSON_Delete(take_sample(&top));
    bool is_live = screen_is_available() && !grctl->options[OPTION_JSON];
    bool is_well = top.status && (is_live ? run_on_screen(&top) : run_in_sequence(&top));
    cJSON_Delete(top.status);
    return is_well;
}
