#include "daemon/daemon.h"

#include "daemon/device/devices.h"
#include "daemon/net/guard.h"
#include "daemon/net/listener.h"
#include "daemon/net/server.h"
#include "daemon/sched/code.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

// How long clients get to take their last replies.
#define LINGER_NS (500 * NS_PER_MS)

enum phase {
    PHASE_SERVING,
    PHASE_DRAINING,  // issued tasks end
    PHASE_LINGERING, // clients take their replies
    PHASE_CLEARING,  // connections are gone, and code is unloaded
    PHASE_DONE,
};

struct daemon {
    struct settings *settings;
    uv_loop_t loop;
    uv_prepare_t pump; // runs before each wait for events
    uv_idle_t hurry;   // while active, that wait does not block
    uv_timer_t alarm;
    uv_async_t waker;
    uv_signal_t signals[2];

    struct listener local;
    struct listener remote;
    char *token;
    struct devices devices;
    struct sched sched;
    struct compiler *compiler;
    struct api *api;
    struct server *server;

    enum phase phase;
    uint64_t phase_deadline_ns;
    uint64_t activity; // a count that moves whenever a task arrives or ends
    uint64_t active_ns;
    atomic_bool is_spinning;
};

// Devices call this from their threads.
static void wake(void *context)
{
    struct daemon *daemon = context;
    if (!atomic_load(&daemon->is_spinning)) {
        uv_async_send(&daemon->waker);
    }
}

// Waking the loop is enough, because the pump runs before it waits again.
static void on_hurry(uv_idle_t *hurry)
{
    (void)hurry;
}

static void on_alarm(uv_timer_t *alarm)
{
    (void)alarm;
}

static void close_handle(uv_handle_t *handle, void *daemon)
{
    if (handle->data == daemon && !uv_is_closing(handle)) {
        uv_close(handle, NULL);
    }
}

// Returns when to look again.
static uint64_t advance_shutdown(struct daemon *daemon, uint64_t now_ns)
{
    bool is_late = now_ns >= daemon->phase_deadline_ns;
    if (daemon->phase == PHASE_DRAINING && sched_is_idle(&daemon->sched)) {
        daemon->phase = PHASE_LINGERING;
        daemon->phase_deadline_ns = now_ns + LINGER_NS;
        return now_ns;
    }
    if (daemon->phase == PHASE_DRAINING && is_late) {
        // A running kernel cannot be stopped, nor its memory freed, but by the process's end.
        log_warning(LOG_MAIN, "stopped, with %ju tasks unfinished",
                    daemon->sched.counts.unfinished);
        _exit(EXIT_SUCCESS);
    }
    if (daemon->phase == PHASE_LINGERING && (is_late || !server_has_connections(daemon->server))) {
        daemon->phase = PHASE_CLEARING;
        daemon->phase_deadline_ns = UINT64_MAX;
        server_close(daemon->server);
        codes_drop_unused(&daemon->sched);
        return now_ns;
    }
    if (daemon->phase == PHASE_CLEARING && api_is_idle(daemon->api) &&
        sched_is_idle(&daemon->sched)) {
        daemon->phase = PHASE_DONE;
        uv_stop(&daemon->loop);
    }
    return daemon->phase_deadline_ns;
}

// Waking a sleeping thread takes longer than a short kernel, so with a GPU the loop stays awake for
// a moment after each task. With only CPU devices, that would take a processor from the kernels.
static bool should_spin(struct daemon *daemon, uint64_t now_ns)
{
    const struct sched *sched = &daemon->sched;
    uint64_t activity = sched->last_number + sched->counts.done + sched->counts.failed;
    if (activity != daemon->activity) {
        daemon->activity = activity;
        daemon->active_ns = now_ns;
    }
    return daemon->devices.has_gpu &&
           now_ns - daemon->active_ns < daemon->settings->spin_us * NS_PER_US;
}

static void on_pump(uv_prepare_t *pump)
{
    struct daemon *daemon = pump->data;
    uint64_t now_ns = clock_now_ns();
    uint64_t deadline_ns = api_pump(daemon->api, now_ns);
    if (daemon->phase != PHASE_SERVING) {
        deadline_ns = min_u64(deadline_ns, advance_shutdown(daemon, now_ns));
    }
    // No device wakes a spinning loop, so after a spin it must look once more before it sleeps.
    bool spins = should_spin(daemon, now_ns);
    if (atomic_exchange(&daemon->is_spinning, spins) || spins || deadline_ns <= now_ns) {
        uv_idle_start(&daemon->hurry, on_hurry);
        return;
    }
    uv_idle_stop(&daemon->hurry);
    if (deadline_ns == UINT64_MAX) {
        uv_timer_stop(&daemon->alarm);
    } else {
        uv_timer_start(&daemon->alarm, on_alarm, (deadline_ns - now_ns) / NS_PER_MS + 1, 0);
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct daemon *daemon = handle->data;
    if (daemon->phase != PHASE_SERVING) {
        // A second signal ends the waiting.
        daemon->phase_deadline_ns = 0;
        return;
    }
    log_info(LOG_MAIN, "stopping on SIG%s", sigabbrev_np(number));
    daemon->phase = PHASE_DRAINING;
    daemon->phase_deadline_ns = clock_now_ns() + daemon->settings->shutdown_timeout_ms * NS_PER_MS;
    server_stop_accepting(daemon->server);
    listener_close(&daemon->local);
    listener_close(&daemon->remote);
    api_stop(daemon->api);
}

static bool open_listeners(struct daemon *daemon, struct error *error)
{
    const struct settings *settings = daemon->settings;
    if (!listener_open_unix(&daemon->local, settings->socket, (mode_t)settings->socket_mode,
                            error)) {
        return false;
    }
    return !settings->listen[0] || (listener_open_tcp(&daemon->remote, settings->listen, error) &&
                                    (daemon->token = token_load(settings->token_file, error)));
}

static void start_handles(struct daemon *daemon)
{
    static const int numbers[COUNT_OF(daemon->signals)] = {SIGTERM, SIGINT};
    uv_prepare_init(&daemon->loop, &daemon->pump);
    uv_idle_init(&daemon->loop, &daemon->hurry);
    uv_timer_init(&daemon->loop, &daemon->alarm);
    uv_async_init(&daemon->loop, &daemon->waker, NULL);
    daemon->pump.data = daemon->hurry.data = daemon->alarm.data = daemon->waker.data = daemon;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        uv_signal_init(&daemon->loop, &daemon->signals[i]);
        daemon->signals[i].data = daemon;
        uv_signal_start(&daemon->signals[i], on_signal, numbers[i]);
    }
}

static void start_parts(struct daemon *daemon)
{
    struct settings *settings = daemon->settings;
    sched_init(&daemon->sched, daemon->devices.list, daemon->devices.count, &settings->policies,
               settings->device_memory);
    struct compiler_options compiler_options = {
        .cache_dir = settings->cache_size ? settings->cache_dir : "",
        .cache_size = settings->cache_size,
        .cuda_home = settings->cuda_home,
        .host_compiler = settings->host_compiler,
        .max_children = (unsigned)settings->max_compilers,
        .timeout_ms = settings->compile_timeout_ms,
        .memory_bytes = settings->compile_memory,
    };
    daemon->compiler = compiler_create(&daemon->loop, &compiler_options);
    daemon->api = api_create(&(struct api_options){
        .loop = &daemon->loop,
        .settings = settings,
        .sched = &daemon->sched,
        .compiler = daemon->compiler,
        .token = daemon->token,
        .driver_version = daemon->devices.driver_version,
    });
}

static bool serve(struct daemon *daemon, struct error *error)
{
    start_parts(daemon);
    daemon->server = server_create(&daemon->loop, daemon->api, daemon->settings, error);
    if (daemon->server) {
        server_accept_from(daemon->server, daemon->local.descriptor);
        if (daemon->token) {
            server_accept_from(daemon->server, daemon->remote.descriptor);
            log_info(LOG_MAIN, "listening on %s with the token in %s", daemon->remote.name,
                     daemon->settings->token_file);
        }
        log_info(LOG_MAIN, "grd %s is ready on %s", GRD_VERSION, daemon->local.name);
        uv_prepare_start(&daemon->pump, on_pump);
        uv_run(&daemon->loop, UV_RUN_DEFAULT);
        log_info(LOG_MAIN, "stopped");
    }
    api_destroy(daemon->api);
    compiler_destroy(daemon->compiler);
    sched_fini(&daemon->sched);
    return daemon->server;
}

bool daemon_run(struct settings *settings, struct error *error)
{
    struct daemon daemon = {.settings = settings, .remote = {.descriptor = -1, .lock = -1}};
    int code = uv_loop_init(&daemon.loop);
    if (code != 0) {
        return FAIL(error, ERROR_FAILED, "cannot make the event loop: %s", uv_strerror(code));
    }
    start_handles(&daemon);
    // The socket comes first, so that a second daemon leaves the devices alone.
    struct device_waker waker = {wake, &daemon};
    bool has_served = open_listeners(&daemon, error) &&
                      devices_open(&daemon.devices, settings, waker, error) &&
                      serve(&daemon, error);
    devices_close(&daemon.devices);
    listener_close(&daemon.local);
    listener_close(&daemon.remote);
    free(daemon.token);

    uv_walk(&daemon.loop, close_handle, &daemon);
    // That has put back their default action, which would spoil the exit status.
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    uv_run(&daemon.loop, UV_RUN_DEFAULT);
    if (daemon.server) {
        server_destroy(daemon.server);
    }
    uv_loop_close(&daemon.loop);
    return has_served;
}
