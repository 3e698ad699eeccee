#include "daemon/handover/restart.h"

#include "base/allocate.h"
#include "daemon/api/fault.h"
#include "daemon/service.h"

#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK_TIMEOUT_NS (10 * NS_PER_S)
// Bystanders' commands get so long to end, on a device that still runs them.
#define HALT_GRACE_NS (250 * NS_PER_MS)
// A device's thread may be stuck in the driver, and never report.
#define HALT_TIMEOUT_NS (HALT_GRACE_NS + NS_PER_S)

#define QUOTE(text) #text
#define TEXT_OF(macro) QUOTE(macro)

struct check {
    uv_process_t process;
    int output; // a memfd
    bool has_ended;
    bool has_passed;
};

static void enter(struct restart *restart, enum restart_phase phase, uint64_t now_ns)
{
    restart->phase = phase;
    restart->since_ns = now_ns;
    restart->parts->sched.is_paused = phase >= RESTART_SETTLING;
    sched_poke(&restart->parts->sched);
}

static void on_checked(uv_process_t *process, int64_t status, int signal_number)
{
    struct check *check = CONTAINER_OF(process, struct check, process);
    check->has_ended = true;
    check->has_passed = status == 0 && signal_number == 0;
}

static void on_check_closed(uv_handle_t *process)
{
    free(CONTAINER_OF(process, struct check, process));
}

static void end_check(struct restart *restart)
{
    struct check *check = restart->check;
    if (!check) {
        return;
    }
    if (!check->has_ended) {
        kill(check->process.pid, SIGKILL);
        waitpid(check->process.pid, NULL, 0);
    }
    close(check->output);
    uv_close((uv_handle_t *)&check->process, on_check_closed);
    restart->check = NULL;
}

PRINTF_LIKE(3, 4)
static uint64_t refuse(struct restart *restart, enum error_code code, const char *format, ...)
{
    struct error error = {.code = code};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof(error.message), format, arguments);
    va_end(arguments);
    error_prefix(&error, "restart: ");
    log_error(LOG_MAIN, "%s; this program goes on", error.message);
    end_check(restart);
    restart->is_asked = false;
    api_refuse_restart(restart->parts->api, &error);
    enter(restart, RESTART_NONE, 0);
    service_notify("READY=1");
    return 0;
}

// A copy of a list that ends with NULL, after two free places.
static char **with_room_for_two(char *const *words)
{
    size_t count = 0;
    while (words[count]) {
        count++;
    }
    char **copy = allocate_array(count + 3, sizeof(*copy));
    memcpy(copy + 2, words, count * sizeof(*copy));
    return copy;
}

static uint64_t start_check(struct restart *restart, uint64_t now_ns)
{
    struct parts *parts = restart->parts;
    char **variables = with_room_for_two(environ);
    variables[0] = allocate_format(CHECK_SOCKET_VARIABLE "=%s", parts->settings->socket);
    variables[1] = allocate_format(CHECK_ADDRESS_VARIABLE "=%s", parts->remote.name);
    char **arguments = with_room_for_two(parts->arguments);
    arguments[0] = parts->arguments[0];
    arguments[1] = CHECK_UPGRADE_ARGUMENT;
    arguments[2] = TEXT_OF(STATE_VERSION);

    struct check *check = restart->check = allocate(sizeof(*check));
    check->output = memfd_create("grd-check", MFD_CLOEXEC);
    uv_stdio_container_t streams[] = {
        {.flags = UV_IGNORE},
        {.flags = UV_IGNORE},
        {.flags = UV_INHERIT_FD, .data.fd = check->output},
    };
    // A bare name would be looked for in PATH, unlike by execv().
    char *path = allocate_format("%s%s", parts->program[0] == '/' ? "" : "./", parts->program);
    uv_process_options_t options = {
        .exit_cb = on_checked,
        .file = path,
        .args = arguments,
        .env = variables,
        .stdio_count = COUNT_OF(streams),
        .stdio = streams,
    };
    int status = uv_spawn(&parts->loop, &check->process, &options);
    free(path);
    free(arguments);
    free(variables[0]);
    free(variables[1]);
    free(variables);
    service_notify("RELOADING=1");
    enter(restart, RESTART_CHECKING, now_ns);
    check->has_ended = status < 0;
    return status < 0 ? refuse(restart, ERROR_FAILED, "cannot run %s: %s", parts->program,
                               uv_strerror(status))
                      : now_ns + CHECK_TIMEOUT_NS;
}

static uint64_t step_check(struct restart *restart, uint64_t now_ns)
{
    const struct check *check = restart->check;
    const char *program = restart->parts->program;
    if (check->has_passed) {
        end_check(restart);
        enter(restart, RESTART_SETTLING, now_ns);
        return now_ns;
    }
    if (check->has_ended) {
        char output[400] = {0};
        ssize_t size = pread(check->output, output, sizeof(output) - 1, 0);
        return refuse(restart, ERROR_FAILED, "%.100s would not start: %.*s", program,
                      size > 0 ? (int)size - (output[size - 1] == '\n') : INT_MAX,
                      size > 0 ? output : "it gave no reason");
    }
    uint64_t deadline_ns = restart->since_ns + CHECK_TIMEOUT_NS;
    return now_ns < deadline_ns ? deadline_ns
                                : refuse(restart, ERROR_TIMEOUT, "%s does not answer", program);
}

static uint64_t step_settling(struct restart *restart, uint64_t now_ns)
{
    uint64_t timeout_ms = restart->parts->settings->restart_timeout_ms;
    uint64_t deadline_ns = restart->since_ns + timeout_ms * NS_PER_MS;
    if (sched_is_drained(&restart->parts->sched)) {
        restart->reason = RESTART_UPGRADE;
        enter(restart, RESTART_HALTING, now_ns);
        return now_ns;
    }
    return now_ns < deadline_ns
               ? deadline_ns
               : refuse(restart, ERROR_TIMEOUT, "tasks still run after %ju ms (restart_timeout_ms)",
                        timeout_ms);
}

static _Noreturn void leave(struct restart *restart, const struct halt_report *const *reports)
{
    struct parts *parts = restart->parts;
    api_pump(parts->api, clock_now_ns());
    struct verdict verdict;
    sched_judge(&parts->sched, reports, &verdict);
    faults_note_restart(parts->api, restart->reason, &verdict);
    api_flush(parts->api);
    // That may have served a held `release`, and the state has no form for a loan that has ended.
    sched_issue(&parts->sched, clock_now_ns());
    log_info(LOG_MAIN,
             "restarting in place (%s) with %ju tasks unfinished: %zu run again, %zu are "
             "interrupted",
             restart_reason_names[restart->reason], parts->sched.counts.unfinished,
             verdict.rerun_count, verdict.interrupted_count);

    // Pending signals pass to the new image.
    if (restart->stops_afterwards) {
        raise(SIGTERM);
    } else if (restart->is_asked && restart->reason != RESTART_UPGRADE) {
        raise(SIGHUP);
    }
    handover_leave(parts, restart->reason, reports);
}

static uint64_t step_halting(struct restart *restart, uint64_t now_ns)
{
    const struct devices *devices = &restart->parts->devices;
    const struct halt_report *reports[MAX_DEVICES] = {0};
    uint64_t waited_ns = now_ns - restart->since_ns;
    bool has_all = true;
    for (unsigned i = 0; i < devices->count; i++) {
        reports[i] = devices->list[i]->ops->halt(devices->list[i], waited_ns >= HALT_GRACE_NS);
        has_all &= reports[i] != NULL;
    }
    if (has_all || waited_ns >= HALT_TIMEOUT_NS) {
        leave(restart, reports);
    }
    return now_ns + NS_PER_MS;
}

static bool has_faulted(const struct parts *parts)
{
    for (unsigned i = 0; i < parts->devices.count; i++) {
        if (parts->devices.list[i]->ops->failure(parts->devices.list[i])) {
            return true;
        }
    }
    return false;
}

bool restart_is_forced(const struct parts *parts)
{
    return parts->sched.hung_task || has_faulted(parts);
}

uint64_t restart_step(struct restart *restart, uint64_t now_ns)
{
    if (restart->phase != RESTART_HALTING && restart_is_forced(restart->parts)) {
        // An upgrade that was under way starts over in the new image.
        end_check(restart);
        restart->reason = has_faulted(restart->parts) ? RESTART_FAULT : RESTART_TIMEOUT;
        enter(restart, RESTART_HALTING, now_ns);
    }
    switch (restart->phase) {
    case RESTART_NONE:
        return restart->is_asked || api_wants_restart(restart->parts->api)
                   ? start_check(restart, now_ns)
                   : UINT64_MAX;
    case RESTART_CHECKING:
        return step_check(restart, now_ns);
    case RESTART_SETTLING:
        return step_settling(restart, now_ns);
    default:
        return step_halting(restart, now_ns);
    }
}

bool restart_call_off(struct restart *restart)
{
    restart->stops_afterwards = restart->phase == RESTART_HALTING;
    if (!restart->stops_afterwards) {
        end_check(restart);
        enter(restart, RESTART_NONE, 0);
    }
    return !restart->stops_afterwards;
}
