// Real children and real caches, with a host backend of this file's own that does as its source
// says. Every test ends by proving that no handle, process or workspace is left.
#include "daemon/compile/backend.h"
#include "daemon/compile/compiler.h"
#include "tests/unit/compile/folder.h"

#include <errno.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define ABORT_ARGUMENT "--abort"

struct waiter {
    bool is_done;
    struct build_result result;
    char log[32];
    struct build *to_abandon;
};

static uv_loop_t loop;
static struct compiler *compiler;
static const char *folder;

void backend_identify_host(const char *host_compiler, struct buffer *identity)
{
    buffer_append_string(identity, host_compiler);
}

bool backend_build_host(const struct backend_job *job, struct image *image, struct buffer *log,
                        struct error *error)
{
    const char *code = job->recipe->code;
    buffer_append_string(log, "the log");
    if (strcmp(code, "crash") == 0) {
        raise(SIGUSR1);
    } else if (strncmp(code, "hang", strlen("hang")) == 0) {
        pause();
    }
    image->binary = allocate_string(code);
    image->binary_size = strlen(code) + 1;
    return strcmp(code, "fail") != 0 || FAIL(error, ERROR_COMPILE_FAILED, "as asked");
}

static void begin(void **state, unsigned max_children, uint64_t timeout_ms)
{
    folder = *state;
    setenv("TMPDIR", folder, true);
    char *cache_dir = allocate_format("%s/cache/images", folder);
    uv_loop_init(&loop);
    compiler = compiler_create(&loop, &(struct compiler_options){.cache_dir = cache_dir,
                                                                 .cache_size = MIB,
                                                                 .cuda_home = folder,
                                                                 .host_compiler = "none",
                                                                 .max_children = max_children,
                                                                 .timeout_ms = timeout_ms});
    free(cache_dir);
}

static size_t run_count(void)
{
    return folder_match(folder, "ran-*", NULL);
}

static void end(void)
{
    compiler_destroy(compiler);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
    assert_true(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    assert_int_equal(folder_match(folder, "grd-build-*", NULL), 0);
}

static void note_result(void *context, const struct build_result *result)
{
    struct waiter *waiter = context;
    assert_false(waiter->is_done);
    waiter->is_done = true;
    waiter->result = *result;
    snprintf(waiter->log, sizeof(waiter->log), "%s", result->log ? result->log : "");
    if (waiter->to_abandon) {
        build_abandon(waiter->to_abandon);
    }
}

static struct build *start_for(const char *architecture, const char *code, struct waiter *waiter)
{
    struct recipe recipe = {.architecture = architecture, .code = code, .code_size = strlen(code)};
    *waiter = (struct waiter){0};
    struct build *build = compiler_build(compiler, &recipe, note_result, waiter);
    assert_false(waiter->is_done);
    return build;
}

static struct build *start(const char *code, struct waiter *waiter)
{
    return start_for(ARCHITECTURE_HOST, code, waiter);
}

// The memory cache keeps the image alive.
static const struct build_result *finish(struct waiter *waiter)
{
    while (!waiter->is_done) {
        uv_run(&loop, UV_RUN_ONCE);
    }
    return &waiter->result;
}

static void await_runs(size_t count)
{
    while (run_count() < count) {
        uv_run(&loop, UV_RUN_NOWAIT);
        uv_sleep(1);
    }
}

static void test_equal_recipes_share_a_child_and_both_caches(void **state)
{
    struct waiter first;
    struct waiter second;
    begin(state, 4, 60000);
    start("one", &first);
    start("one", &second);
    assert_false(finish(&first)->was_cached);
    assert_string_equal(first.result.image->binary, "one");
    assert_string_equal(first.result.image->log, "the log");
    assert_ptr_equal(finish(&second)->image, first.result.image);

    start("one", &second);
    assert_true(finish(&second)->was_cached);
    assert_ptr_equal(second.result.image, first.result.image);
    end();

    begin(state, 4, 60000);
    start("one", &first);
    assert_true(finish(&first)->was_cached);
    assert_string_equal(first.result.image->binary, "one");
    assert_int_equal(run_count(), 1);
    start("two", &second);
    assert_false(finish(&second)->was_cached);
    end();
}

static void test_failures_say_why_and_are_not_cached(void **state)
{
    struct waiter waiter;
    begin(state, 1, 60000);
    for (size_t round = 1; round <= 2; round++) {
        start("fail", &waiter);
        assert_null(finish(&waiter)->image);
        assert_string_equal(waiter.result.error.message, "as asked");
        assert_string_equal(waiter.log, "the log");
        assert_int_equal(run_count(), round);
    }
    start("crash", &waiter);
    assert_contains(finish(&waiter)->error.message, "the compiler crashed");

    start_for("sm_90", "", &waiter);
    assert_int_equal(finish(&waiter)->error.code, ERROR_UNSUPPORTED);
    assert_null(compiler_nvrtc_version(compiler));

    setenv("TMPDIR", "/dev/null", true);
    start("one", &waiter);
    assert_contains(finish(&waiter)->error.message, "/dev/null");
    end();
}

static void test_a_slow_child_is_killed(void **state)
{
    struct waiter waiter;
    begin(state, 1, 50);
    start("hang", &waiter);
    assert_int_equal(finish(&waiter)->error.code, ERROR_TIMEOUT);
    end();
}

static void test_abandoning_frees_the_child_for_the_next(void **state)
{
    struct waiter waiters[4];
    begin(state, 1, 600000);
    struct build *running = start("hang", &waiters[0]);
    struct build *sharing = start("hang", &waiters[1]);
    await_runs(1);
    struct build *queued = start("hang too", &waiters[2]);
    start("one", &waiters[3]);
    build_abandon(running);
    for (int turn = 0; turn < 100; turn++) {
        uv_run(&loop, UV_RUN_NOWAIT);
        uv_sleep(1);
    }
    assert_int_equal(run_count(), 1);

    build_abandon(queued);
    build_abandon(sharing);
    assert_non_null(finish(&waiters[3])->image);
    end();
    assert_int_equal(run_count(), 2);
    assert_false(waiters[0].is_done || waiters[1].is_done || waiters[2].is_done);
}

static void test_abandoning_at_every_step(void **state)
{
    struct waiter waiter;
    begin(state, 2, 600000);
    for (int turns = 0; turns < 12; turns++) {
        struct build *build = start("hang", &waiter);
        for (int turn = 0; turn < turns; turn++) {
            uv_run(&loop, UV_RUN_NOWAIT);
            uv_sleep(1);
        }
        build_abandon(build);
    }
    end();
    assert_false(waiter.is_done);
}

static void test_a_callback_may_abandon_its_neighbour(void **state)
{
    struct waiter first;
    struct waiter second;
    begin(state, 1, 60000);
    // The second round comes from memory.
    for (int round = 0; round < 2; round++) {
        start("one", &first);
        first.to_abandon = start("one", &second);
        assert_non_null(finish(&first)->image);
        assert_false(second.is_done);
    }
    end();
}

static void test_aborting_at_every_step_leaves_nothing(void **state)
{
    for (int turns = 0; turns < 12; turns++) {
        // Only a process that is about to end may abort.
        pid_t daemon = 0;
        char *count = allocate_format("%d", turns);
        char *arguments[] = {"test", ABORT_ARGUMENT, *state, count, NULL};
        assert_int_equal(posix_spawn(&daemon, "/proc/self/exe", NULL, NULL, arguments, environ), 0);
        free(count);
        int status = -1;
        assert_int_equal(waitpid(daemon, &status, 0), daemon);
        assert_int_equal(status, 0);
        assert_int_equal(folder_match(*state, "grd-build-*", NULL), 0);
    }
    assert_true(folder_match(*state, "ran-*", NULL) > 0);
}

static void abort_after(void *path, long turns)
{
    struct waiter waiters[2];
    begin(&path, 2, 600000);
    start("hang", &waiters[0]);
    start("hang too", &waiters[1]);
    for (long turn = 0; turn < turns; turn++) {
        uv_sleep(1);
        uv_run(&loop, UV_RUN_NOWAIT);
    }
    if (turns > 10) {
        await_runs(1);
    }
    compiler_abort(compiler);
    // Time for the pool to do any harm that it still can.
    uv_sleep(10);
    _exit(waitpid(-1, NULL, WNOHANG) >= 0 || waiters[0].is_done || waiters[1].is_done);
}

int main(int argument_count, char **arguments)
{
    if (argument_count > 1 && strcmp(arguments[1], COMPILER_CHILD_ARGUMENT) == 0) {
        // Each run leaves a file beside the workspaces while it still can, for tests to count.
        char *mark = allocate_format("%s/../ran-%d", arguments[2], getpid());
        close(open(mark, O_CREAT | O_WRONLY, S_IRUSR));
        free(mark);
        return compiler_child_main(argument_count, arguments);
    }
    if (argument_count > 3 && strcmp(arguments[1], ABORT_ARGUMENT) == 0) {
        abort_after(arguments[2], strtol(arguments[3], NULL, 10));
    }
    const struct CMUnitTest tests[] = {
        folder_test(test_equal_recipes_share_a_child_and_both_caches),
        folder_test(test_failures_say_why_and_are_not_cached),
        folder_test(test_a_slow_child_is_killed),
        folder_test(test_abandoning_frees_the_child_for_the_next),
        folder_test(test_abandoning_at_every_step),
        folder_test(test_a_callback_may_abandon_its_neighbour),
        folder_test(test_aborting_at_every_step_leaves_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
