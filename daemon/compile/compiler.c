// A build is one caller's wait. A job is the work behind all the builds of one recipe, and goes
// through these steps, of which those that touch the disk run on libuv's thread pool:
//
//     look on disk -> wait for a free child -> make the workspace -> run -> collect and store
//
// Every job leaves through job_end(). One that nobody waits for skips its remaining steps.
#include "daemon/compile/compiler.h"

#include "base/allocate.h"
#include "base/clock.h"
#include "base/list.h"
#include "daemon/compile/disk_cache.h"
#include "daemon/compile/identity.h"
#include "daemon/compile/memory_cache.h"
#include "daemon/compile/overrun.h"
#include "daemon/compile/process.h"
#include "daemon/compile/workspace.h"
#include "daemon/log.h"

#include <assert.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define MEMORY_CACHE_SIZE (64 * MIB)

struct compiler {
    uv_loop_t *loop;
    char *cuda_home;
    char *host_compiler;
    unsigned max_children;
    struct child_bounds bounds;
    char *nvrtc_version;
    struct digest identity; // of all but the recipe that decides an image
    struct memory_cache memory;
    struct disk_cache disk;
    struct list jobs;
    struct list queue; // jobs that wait for a free child
    unsigned child_count;
    struct list hits; // builds found in memory, until `idle` tells their callers
    uv_idle_t idle;
    bool is_closed;
    uv_rwlock_t writing; // shared by the pool's threads while they change the disk
    bool is_aborted;     // under `writing`
};

struct job {
    struct compiler *compiler;
    struct list link;
    struct list queue_link;
    struct list builds; // once empty, it stays so
    struct digest key;
    struct buffer archive;
    char *workspace;
    struct build_outcome outcome;
    bool has_child; // it counts against max_children
    bool is_running;
    uint64_t start_ns;
    uv_work_t work;
    uv_process_t process;
    uv_timer_t deadline;
};

struct build {
    struct list link;
    struct job *job;     // or NULL, if it has an image
    struct image *image; // from the memory cache
    build_callback *done;
    void *context;
};

static void compiler_start_children(struct compiler *compiler);

static void build_free(struct build *build)
{
    image_release(build->image);
    free(build);
}

static void compiler_free_if_done(struct compiler *compiler)
{
    if (compiler->is_closed && list_is_empty(&compiler->jobs)) {
        memory_cache_fini(&compiler->memory);
        uv_rwlock_destroy(&compiler->writing);
        free(compiler->disk.folder);
        paths_fini(&compiler->bounds.hidden);
        free(compiler->cuda_home);
        free(compiler->host_compiler);
        free(compiler->nvrtc_version);
        free(compiler);
    }
}

static void job_closed(uv_handle_t *deadline)
{
    struct job *job = deadline->data;
    struct compiler *compiler = job->compiler;
    list_remove(&job->link);
    build_outcome_fini(&job->outcome);
    buffer_fini(&job->archive);
    free(job);
    compiler_free_if_done(compiler);
}

static void job_end(struct job *job)
{
    struct compiler *compiler = job->compiler;
    struct image *image = job->outcome.image;
    // An abandoned job's recipe may have a second job by now, whose image must be the only one.
    if (image && !list_is_empty(&job->builds)) {
        memory_cache_add(&compiler->memory, &job->key, image);
    }
    // A callback may start the same recipe again, or abandon another of these builds.
    struct list builds;
    list_init(&builds);
    list_splice(&builds, &job->builds);
    list_each(build, &builds, struct build, link) {
        build->job = NULL;
    }
    struct build_result result = {.image = image,
                                  .was_cached = !job->has_child,
                                  .error = job->outcome.error,
                                  .log = job->outcome.log};
    for (struct build *build; (build = list_pop(&builds, struct build, link));) {
        build->done(build->context, &result);
        build_free(build);
    }
    compiler->child_count -= job->has_child;
    uv_close((uv_handle_t *)&job->deadline, job_closed);
}

static void job_queue_work(struct job *job, uv_work_cb work, uv_after_work_cb after)
{
    int status = uv_queue_work(job->compiler->loop, &job->work, work, after);
    assert(status == 0);
}

static void job_collect(uv_work_t *work)
{
    struct job *job = work->data;
    uv_rwlock_rdlock(&job->compiler->writing);
    if (job->workspace) {
        process_collect(job->workspace, &job->compiler->bounds, &job->outcome);
        workspace_remove(job->workspace);
        job->workspace = NULL;
    }
    if (job->outcome.image) {
        disk_cache_store(&job->compiler->disk, &job->key, job->outcome.image);
    }
    uv_rwlock_rdunlock(&job->compiler->writing);
}

static void job_collected(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    log_debug(LOG_COMPILE, "a build ended after %" PRIu64 " ms: %s",
              (clock_now_ns() - job->start_ns) / NS_PER_MS,
              job->outcome.image ? "done" : job->outcome.error.message);
    job_end(job);
    compiler_start_children(job->compiler);
}

static void job_process_closed(uv_handle_t *process)
{
    job_queue_work(process->data, job_collect, job_collected);
}

static void job_exited(uv_process_t *process, int64_t status, int signal_number)
{
    struct job *job = process->data;
    struct error *error = &job->outcome.error;
    job->is_running = false;
    uv_timer_stop(&job->deadline);
    if (error->code == ERROR_NONE && (signal_number || status)) {
        // A compiler that the child started may have outlived it.
        kill(-process->pid, SIGKILL);
        process_explain(status, signal_number, &job->compiler->bounds, error);
        log_warning(LOG_COMPILE, "%s", error->message);
    }
    uv_close((uv_handle_t *)process, job_process_closed);
}

static void job_timed_out(uv_timer_t *deadline)
{
    struct job *job = deadline->data;
    overrun_of_time(&job->outcome.error, job->compiler->bounds.timeout_ms);
    kill(-job->process.pid, SIGKILL);
}

static void job_spawn(struct job *job)
{
    struct compiler *compiler = job->compiler;
    int status =
        process_spawn(compiler->loop, &job->process, job_exited, job->workspace, &compiler->bounds);
    job->process.data = job;
    if (status < 0) {
        error_set(&job->outcome.error, ERROR_FAILED, "cannot start the compiler: %s",
                  uv_strerror(status));
        uv_close((uv_handle_t *)&job->process, job_process_closed);
        return;
    }
    job->is_running = true;
    if (compiler->bounds.timeout_ms) {
        uv_timer_start(&job->deadline, job_timed_out, compiler->bounds.timeout_ms, 0);
    }
}

static void job_prepare(uv_work_t *work)
{
    struct job *job = work->data;
    uv_rwlock_rdlock(&job->compiler->writing);
    if (!job->compiler->is_aborted) {
        job->workspace = workspace_create(&job->archive, &job->outcome.error);
    }
    uv_rwlock_rdunlock(&job->compiler->writing);
    buffer_fini(&job->archive);
}

static void job_cancel(struct job *job)
{
    error_set(&job->outcome.error, ERROR_CANCELLED, "nobody waits for it");
}

static void job_prepared(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    if (list_is_empty(&job->builds)) {
        job_cancel(job);
    }
    if (job->outcome.error.code == ERROR_NONE) {
        job_spawn(job);
    } else {
        job_queue_work(job, job_collect, job_collected);
    }
}

static void compiler_start_children(struct compiler *compiler)
{
    while (compiler->child_count < compiler->max_children && !list_is_empty(&compiler->queue)) {
        struct job *job = list_pop(&compiler->queue, struct job, queue_link);
        compiler->child_count++;
        job->has_child = true;
        job->start_ns = clock_now_ns();
        job_queue_work(job, job_prepare, job_prepared);
    }
}

static void job_look_up(uv_work_t *work)
{
    struct job *job = work->data;
    if (job->archive.failed) {
        error_set(&job->outcome.error, ERROR_OUT_OF_MEMORY, "no host memory to hold the module");
    } else {
        job->outcome.image = disk_cache_load(&job->compiler->disk, &job->key);
    }
}

static void job_looked_up(uv_work_t *work, int status)
{
    (void)status;
    struct job *job = work->data;
    if (job->outcome.image || job->outcome.error.code || list_is_empty(&job->builds)) {
        job_end(job);
    } else {
        list_append(&job->compiler->queue, &job->queue_link);
        compiler_start_children(job->compiler);
    }
}

// Takes the archive, if it has to start a job.
static struct job *compiler_job_for(struct compiler *compiler, const struct digest *key,
                                    struct buffer *archive)
{
    list_each(job, &compiler->jobs, struct job, link) {
        if (memcmp(&job->key, key, sizeof(*key)) == 0 && !list_is_empty(&job->builds)) {
            return job;
        }
    }
    struct job *job = allocate(sizeof(*job));
    job->compiler = compiler;
    job->key = *key;
    job->archive = *archive;
    *archive = (struct buffer){0};
    list_init(&job->builds);
    list_init(&job->queue_link);
    list_append(&compiler->jobs, &job->link);
    uv_timer_init(compiler->loop, &job->deadline);
    job->deadline.data = job;
    job->work.data = job;
    job_queue_work(job, job_look_up, job_looked_up);
    return job;
}

static void compiler_report_hits(uv_idle_t *idle)
{
    struct compiler *compiler = idle->data;
    struct list hits;
    list_init(&hits);
    list_splice(&hits, &compiler->hits);
    uv_idle_stop(idle);
    for (struct build *build; (build = list_pop(&hits, struct build, link));) {
        build->done(build->context,
                    &(struct build_result){.image = build->image, .was_cached = true});
        build_free(build);
    }
}

struct build *compiler_build(struct compiler *compiler, const struct recipe *recipe,
                             build_callback *done, void *context)
{
    struct buffer archive = {0};
    archive_write_job(&archive, &(struct backend_job){.recipe = recipe,
                                                      .cuda_home = compiler->cuda_home,
                                                      .host_compiler = compiler->host_compiler});
    struct digest key = digest_of(&compiler->identity, archive.data, archive.size);

    struct build *build = allocate(sizeof(*build));
    build->done = done;
    build->context = context;
    struct image *image = memory_cache_find(&compiler->memory, &key);
    if (image) {
        build->image = image_retain(image);
        list_append(&compiler->hits, &build->link);
        uv_idle_start(&compiler->idle, compiler_report_hits);
    } else {
        build->job = compiler_job_for(compiler, &key, &archive);
        list_append(&build->job->builds, &build->link);
    }
    buffer_fini(&archive);
    return build;
}

void build_abandon(struct build *build)
{
    struct job *job = build->job;
    list_remove(&build->link);
    build_free(build);
    if (!job || !list_is_empty(&job->builds)) {
        return;
    }
    if (job->is_running) {
        job_cancel(job);
        kill(-job->process.pid, SIGKILL);
    } else if (!list_is_empty(&job->queue_link)) {
        list_remove(&job->queue_link);
        job_end(job);
    }
}

struct compiler *compiler_create(uv_loop_t *loop, const struct compiler_options *options)
{
    assert(options->max_children > 0);
    struct compiler *compiler = allocate(sizeof(*compiler));
    compiler->loop = loop;
    compiler->cuda_home = allocate_string(options->cuda_home);
    compiler->host_compiler = allocate_string(options->host_compiler);
    compiler->max_children = options->max_children;
    compiler->disk = (struct disk_cache){allocate_string(options->cache_dir), options->cache_size};
    memory_cache_init(&compiler->memory, MEMORY_CACHE_SIZE);
    uv_rwlock_init(&compiler->writing);
    list_init(&compiler->jobs);
    list_init(&compiler->queue);
    list_init(&compiler->hits);
    uv_idle_init(loop, &compiler->idle);
    compiler->idle.data = compiler;

    compiler->bounds = child_bounds_from(options);
    if (!identity_find(options, &compiler->identity, &compiler->nvrtc_version)) {
        log_warning(LOG_COMPILE, "cannot read " OWN_PROGRAM ", so nothing is cached on disk");
        compiler->disk.folder[0] = '\0';
    }
    return compiler;
}

static void compiler_closed(uv_handle_t *idle)
{
    struct compiler *compiler = idle->data;
    compiler->is_closed = true;
    compiler_free_if_done(compiler);
}

void compiler_destroy(struct compiler *compiler)
{
    assert(list_is_empty(&compiler->hits) && list_is_empty(&compiler->queue));
    uv_close((uv_handle_t *)&compiler->idle, compiler_closed);
}

void compiler_abort(struct compiler *compiler)
{
    uv_rwlock_wrlock(&compiler->writing);
    compiler->is_aborted = true;
    list_each(job, &compiler->jobs, struct job, link) {
        if (job->is_running) {
            process_end_now(&job->process);
            job->is_running = false;
        }
        if (job->workspace) {
            workspace_remove(job->workspace);
            job->workspace = NULL;
        }
    }
    uv_rwlock_wrunlock(&compiler->writing);
}

const char *compiler_nvrtc_version(const struct compiler *compiler)
{
    return compiler->nvrtc_version;
}
