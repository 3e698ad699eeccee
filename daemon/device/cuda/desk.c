#include "daemon/device/cuda/desk.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "daemon/device/cuda/capture.h"
#include "daemon/device/cuda/gpu.h"
#include "daemon/device/cuda/rehearsal.h"
#include "daemon/log.h"

#include <stdlib.h>
#include <sys/prctl.h>

struct desk {
    struct gpu *gpu;
    const struct provider *provider;
    pthread_t thread;

    // Under the lock. The atomic flag may also be read without it.
    pthread_mutex_t lock;
    pthread_cond_t errand_arrived;
    struct list errands;
    atomic_bool has_errands;
    bool is_closing;

    // Its own thread opens the session, and any desk holds this lock to use it.
    pthread_mutex_t session_lock;
    bool has_session;
    void *session;
    CUstream capture_stream; // which a session may remember
};

static bool is_split(const struct gpu *gpu)
{
    return gpu->board->part_count > 1;
}

static bool needs_turn(const struct gpu *gpu, const struct command *command)
{
    return is_split(gpu) && (command->kind != COMMAND_PREPARE || command->routine->wants_rehearsal);
}

static bool desk_has_capture_stream(struct desk *desk, struct error *error)
{
    return desk->capture_stream ||
           board_create_stream(desk->gpu->board, desk->gpu->part, 0, &desk->capture_stream, error);
}

// A call that fails on the made-up addresses can spoil its session for all later ones, as cuBLAS's
// sums of 2^30 elements do. Nothing that is prepared refers to the session, so it can be replaced.
static void desk_rehearse(struct desk *desk, const struct routine *routine)
{
    struct error ignored;
    if (!desk_has_capture_stream(desk, &ignored)) {
        return;
    }
    struct rehearsal rehearsal = {
        .context = desk->gpu->board->context,
        .stream = desk->capture_stream,
        .provider = desk->provider,
        .session = desk->session,
        .routine = routine,
    };
    rehearse(&rehearsal);
    void *fresh = NULL;
    if (rehearsal.has_failed && desk->provider->open(&fresh, &ignored)) {
        log_info(LOG_DEVICE, "%s failed a rehearsal, and gets a new session", desk->provider->name);
        desk->provider->close(desk->session);
        desk->session = fresh;
    }
}

static bool desk_prepare(struct desk *desk, const struct routine *routine, struct error *error)
{
    if (!desk->has_session && !(desk->has_session = desk->provider->open(&desk->session, error))) {
        desk->session = NULL;
        return false;
    }
    if (!routine_prepare(routine, desk->provider, desk->session, error)) {
        return false;
    }
    if (routine->wants_rehearsal && !routine->may_block) {
        desk_rehearse(desk, routine);
    }
    return true;
}

// Its routine was prepared at that desk, which so has a session.
static bool issue_primitive(struct gpu *gpu, const struct routine *routine, const struct step *step,
                            CUstream stream, struct error *error)
{
    const struct desk *desk = gpu->desks.by_library[routine->library];
    return desk->provider->run(desk->session, step_primitive(step), stream, routine->workspace,
                               error);
}

bool desks_issue_steps(struct gpu *gpu, const struct routine *routine, size_t begin, size_t end,
                       CUstream stream, struct error *error)
{
    for (const struct step *step = routine->steps + begin; step != routine->steps + end; step++) {
        if (!(step->kind == STEP_PRIMITIVE ? issue_primitive(gpu, routine, step, stream, error)
                                           : step_issue(step, stream, error))) {
            return false;
        }
    }
    return true;
}

void desks_borrow_sessions(struct desks *desks, const struct device_graph *graph)
{
    for (size_t i = 0; i < graph->node_count; i++) {
        const struct command *command = graph->nodes[i].command;
        if (command && command->kind == COMMAND_ROUTINE && command->routine->has_primitives) {
            desks->has_lent[command->routine->library] = true;
        }
    }
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        if (desks->has_lent[i]) {
            pthread_mutex_lock(&desks->by_library[i]->session_lock);
        }
    }
}

void desks_return_sessions(struct desks *desks)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        if (desks->has_lent[i]) {
            pthread_mutex_unlock(&desks->by_library[i]->session_lock);
        }
    }
}

static bool desk_do(struct desk *desk, const struct errand *errand, struct error *error)
{
    const struct command *command = errand->command;
    if (command->kind == COMMAND_GRAPH) {
        return desk_has_capture_stream(desk, error) &&
               graph_capture(desk->gpu, command->replay.graph, desk->capture_stream, error);
    }
    pthread_mutex_lock(&desk->session_lock);
    bool is_done = command->kind == COMMAND_ROUTINE
                       ? desks_issue_steps(desk->gpu, command->routine, errand->begin, errand->end,
                                           errand->stream, error)
                       : desk_prepare(desk, command->routine, error);
    pthread_mutex_unlock(&desk->session_lock);
    return is_done;
}

// Says whether it has succeeded.
static bool desk_serve(struct desk *desk, struct errand *errand)
{
    struct desks *desks = &desk->gpu->desks;
    bool takes_turn = needs_turn(desk->gpu, errand->command);
    if (takes_turn) {
        pthread_mutex_lock(&desks->turn);
    }
    bool has_succeeded = errand->has_succeeded = desk_do(desk, errand, &errand->error);
    atomic_store_explicit(&errand->is_done, true, memory_order_release);
    if (takes_turn) {
        pthread_mutex_unlock(&desks->turn);
        desks->claim_count--;
    }
    return has_succeeded;
}

// NULL when it is to close.
static struct errand *desk_await_errand(struct desk *desk)
{
    uint64_t until_ns = clock_now_ns() + desk->gpu->spin_ns;
    while (!atomic_load_explicit(&desk->has_errands, memory_order_relaxed) &&
           clock_now_ns() < until_ns) {
        clock_relax();
    }
    pthread_mutex_lock(&desk->lock);
    while (list_is_empty(&desk->errands) && !desk->is_closing) {
        pthread_cond_wait(&desk->errand_arrived, &desk->lock);
    }
    struct errand *errand = list_pop(&desk->errands, struct errand, link);
    atomic_store_explicit(&desk->has_errands, !list_is_empty(&desk->errands), memory_order_relaxed);
    pthread_mutex_unlock(&desk->lock);
    return errand;
}

// Gives the desk after an errand that has failed, and NULL when it is to close.
static void *desk_work_shift(void *context)
{
    struct desk *desk = context;
    driver.cuCtxSetCurrent(desk->gpu->board->context);
    for (struct errand *errand; (errand = desk_await_errand(desk));) {
        if (!desk_serve(desk, errand)) {
            return desk;
        }
    }
    if (desk->has_session) {
        desk->provider->close(desk->session);
    }
    return NULL;
}

// A library keeps a thread's last error where we cannot clear it, and would blame every later call
// for it. So a failure ends the thread that has met it.
static void *desk_work(void *context)
{
    prctl(PR_SET_NAME, "grd-library");
    while (context) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, desk_work_shift, context) == 0) {
            pthread_join(thread, &context);
        } else {
            context = desk_work_shift(context);
        }
    }
    return NULL;
}

static struct desk *desk_start(struct gpu *gpu, enum library library, struct error *error)
{
    struct desk *desk = allocate(sizeof(*desk));
    desk->gpu = gpu;
    desk->provider = gpu->device.info.providers[library];
    // It is held for a few instructions, so a thread that finds it taken should not sleep.
    desk->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    desk->errand_arrived = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    desk->session_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    list_init(&desk->errands);
    int code = pthread_create(&desk->thread, NULL, desk_work, desk);
    if (code != 0) {
        error_set(error, ERROR_FAILED, "cannot start a thread for %s: %s",
                  desk->provider ? desk->provider->name : "graphs", strerror(code));
        free(desk);
        return NULL;
    }
    return desk;
}

void desks_fini(struct desks *desks)
{
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        struct desk *desk = desks->by_library[i];
        if (desk) {
            pthread_mutex_lock(&desk->lock);
            desk->is_closing = true;
            pthread_mutex_unlock(&desk->lock);
            pthread_cond_signal(&desk->errand_arrived);
            pthread_join(desk->thread, NULL);
        }
    }
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        struct desk *desk = desks->by_library[i];
        if (desk && desk->capture_stream) {
            driver.cuStreamDestroy(desk->capture_stream);
        }
        free(desk);
    }
}

void desks_send(struct gpu *gpu, struct errand *errand)
{
    const struct command *command = errand->command;
    enum library library =
        command->kind == COMMAND_GRAPH ? LIBRARY_NONE : command->routine->library;
    struct desk *desk = gpu->desks.by_library[library];
    if (!desk) {
        desk = gpu->desks.by_library[library] = desk_start(gpu, library, &errand->error);
    }
    errand->has_succeeded = false;
    atomic_store_explicit(&errand->is_done, !desk, memory_order_relaxed);
    if (!desk) {
        return;
    }
    if (needs_turn(gpu, errand->command)) {
        gpu->desks.claim_count++;
    }
    pthread_mutex_lock(&desk->lock);
    list_append(&desk->errands, &errand->link);
    atomic_store_explicit(&desk->has_errands, true, memory_order_relaxed);
    pthread_mutex_unlock(&desk->lock);
    pthread_cond_signal(&desk->errand_arrived);
}

bool desks_take_turn(struct gpu *gpu)
{
    if (!is_split(gpu)) {
        return true;
    }
    if (gpu->desks.claim_count) {
        return false;
    }
    pthread_mutex_lock(&gpu->desks.turn);
    return true;
}

void desks_end_turn(struct gpu *gpu)
{
    if (is_split(gpu)) {
        pthread_mutex_unlock(&gpu->desks.turn);
    }
}
