// The GPU's thread. Lanes take turns, so one stream's flood delays another's command by only a few
// launches. After any activity the thread spins for a moment, and then sleeps ever longer.
#include "base/allocate.h"
#include "base/clock.h"
#include "daemon/device/cuda/gpu.h"
#include "daemon/log.h"

#include <sys/prctl.h>

#define COMMANDS_PER_ROUND 32
// While there is more to issue, a lane's last commands go without a checkpoint for so long.
#define MAX_UNCOVERED_AGE_NS (200 * NS_PER_US)
// And events are polled only so often.
#define POLL_PERIOD_NS (50 * NS_PER_US)
// A nap is this fraction of the quiet before it, which bounds how late an end is noticed.
#define NAP_DIVISOR 16
#define MAX_NAP_NS NS_PER_MS
#define STAGING_IDLE_NS (2 * NS_PER_S)

static void end_with(struct gpu *gpu, struct command *command, const struct error *error)
{
    if (command->kind == COMMAND_UNLOAD && command->program->handle) {
        gpu_unload(command->program);
    }
    if (!command->failure) {
        command->failure = allocate_copy(error, sizeof(*error));
    }
    list_append(&gpu->ended, &command->link);
}

// After a fault no call works, and events no longer tell what had ended.
static void give_up(struct gpu *gpu, const struct error *cause)
{
    const struct command *suspect = NULL;
    size_t suspect_count = 0;
    struct list commands;
    list_init(&commands);
    list_each_safe(lane, &gpu->busy_lanes, struct lane, link) {
        list_each(command, &lane->in_flight, struct command, link) {
            suspect = command->kind == COMMAND_LAUNCH ? command : suspect;
            suspect_count += command->kind == COMMAND_LAUNCH;
        }
        lane_abandon(lane, &commands);
    }
    gpu->failure = *cause;
    atomic_store(&gpu->has_failed, true);
    log_error(LOG_DEVICE, "%s can run nothing more until grd is restarted: %s",
              gpu->device.info.name, cause->message);
    for (struct command *command; (command = list_pop(&commands, struct command, link));) {
        struct error error;
        if (suspect_count == 1 && command == suspect) {
            error_set(&error, ERROR_FAULT, "%.120s: %s", command->launch.name, cause->message);
        } else {
            error_set(&error, ERROR_INTERRUPTED, "the GPU stopped: %s", cause->message);
        }
        end_with(gpu, command, &error);
    }
}

static bool take_incoming(struct gpu *gpu, size_t *done, struct error *error)
{
    if (!atomic_load_explicit(&gpu->has_incoming, memory_order_relaxed)) {
        return true;
    }
    struct list commands;
    list_init(&commands);
    pthread_mutex_lock(&gpu->lock);
    list_splice(&commands, &gpu->incoming);
    atomic_store_explicit(&gpu->has_incoming, false, memory_order_relaxed);
    pthread_mutex_unlock(&gpu->lock);

    bool was_idle = list_is_empty(&gpu->busy_lanes);
    bool needs_clock = false;
    for (struct command *command; (command = list_pop(&commands, struct command, link)); ++*done) {
        struct lane *lane = &gpu->lanes[command->mark.stream];
        if (gpu->has_failed) {
            end_with(gpu, command, &gpu->failure);
            continue;
        }
        if (list_is_empty(&lane->link)) {
            list_append(&gpu->busy_lanes, &lane->link);
            gpu->busy_lane_count++;
        }
        list_append(&lane->unissued, &command->link);
        gpu->unissued_count++;
        needs_clock |= command->is_timed;
    }
    return !was_idle || !needs_clock || timing_refresh(&gpu->timing, error);
}

static bool run_round(struct gpu *gpu, uint64_t now_ns, size_t *done, struct error *error)
{
    if (!take_incoming(gpu, done, error)) {
        return false;
    }
    size_t share = max_u64(1, COMMANDS_PER_ROUND / max_u64(1, gpu->busy_lane_count));
    size_t issued = 0;
    list_each(lane, &gpu->busy_lanes, struct lane, link) {
        if (!lane_issue(lane, share, now_ns, &issued, error)) {
            return false;
        }
    }
    *done += issued;
    list_each_safe(lane, &gpu->busy_lanes, struct lane, link) {
        bool has_more = (issued && gpu->unissued_count) || gpu->has_incoming;
        if (has_more && now_ns < gpu->next_poll_ns) {
            return true;
        }
        bool may_wait = has_more && now_ns - lane->uncovered_since_ns < MAX_UNCOVERED_AGE_NS;
        if (!(may_wait || lane_cover(lane, error)) || !lane_poll(lane, done, error)) {
            return false;
        }
        if (list_is_empty(&lane->unissued) && list_is_empty(&lane->in_flight)) {
            list_remove(&lane->link);
            gpu->busy_lane_count--;
        }
    }
    gpu->next_poll_ns = now_ns + POLL_PERIOD_NS;
    return true;
}

static void hand_over(struct gpu *gpu)
{
    pthread_mutex_lock(&gpu->lock);
    list_splice(&gpu->finished, &gpu->ended);
    atomic_store(&gpu->has_finished, true);
    pthread_mutex_unlock(&gpu->lock);
    gpu->waker.wake(gpu->waker.context);
}

// Sleeps until there is work, or something in flight may have ended. False means to stop.
static bool rest(struct gpu *gpu, uint64_t now_ns, uint64_t quiet_ns)
{
    uint64_t nap_ns = min_u64(quiet_ns / NAP_DIVISOR + 10 * NS_PER_US, MAX_NAP_NS);
    if (list_is_empty(&gpu->busy_lanes)) {
        if (quiet_ns >= STAGING_IDLE_NS) {
            staging_trim(&gpu->staging, 1);
        }
        nap_ns = gpu->staging.region_count > 1 ? STAGING_IDLE_NS : 3600 * NS_PER_S;
    }
    struct timespec until = {(time_t)((now_ns + nap_ns) / NS_PER_S),
                             (long)((now_ns + nap_ns) % NS_PER_S)};
    pthread_mutex_lock(&gpu->lock);
    if (!gpu->has_incoming && !gpu->is_closing) {
        pthread_cond_clockwait(&gpu->work_arrived, &gpu->lock, CLOCK_MONOTONIC, &until);
    }
    bool goes_on = !gpu->is_closing;
    pthread_mutex_unlock(&gpu->lock);
    return goes_on;
}

void *gpu_work(void *context)
{
    struct gpu *gpu = context;
    prctl(PR_SET_NAME, "grd-gpu");
    prctl(PR_SET_TIMERSLACK, NS_PER_US);
    driver.cuCtxSetCurrent(gpu->context);
    uint64_t active_ns = 0;
    for (uint64_t now_ns = clock_now_ns();;) {
        struct error error;
        size_t done = 0;
        if (!run_round(gpu, now_ns, &done, &error)) {
            give_up(gpu, &error);
        }
        if (!list_is_empty(&gpu->ended)) {
            hand_over(gpu);
        }
        now_ns = clock_now_ns();
        if (done) {
            active_ns = now_ns;
        } else if (now_ns - active_ns >= gpu->spin_ns && !rest(gpu, now_ns, now_ns - active_ns)) {
            return NULL;
        }
    }
}
