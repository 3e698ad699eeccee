#include "daemon/compile/process.h"

#include "daemon/compile/confine.h"
#include "daemon/compile/host_process.h"
#include "daemon/compile/overrun.h"
#include "daemon/compile/workspace.h"
#include "daemon/log.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// What it takes to start this program again, and to find a compiler.
static const char *const inherited[] = {"PATH", "LD_LIBRARY_PATH", "TSAN_OPTIONS", "UBSAN_OPTIONS"};

struct child_bounds child_bounds_from(const struct compiler_options *options)
{
    struct child_bounds bounds = {.memory_bytes = options->memory_bytes,
                                  .timeout_ms = options->timeout_ms};
    if (*options->cache_dir) {
        paths_add(&bounds.hidden, "%s", options->cache_dir);
    }
    for (const char *const *path = options->private_paths; path && *path; path++) {
        if (**path) {
            paths_add(&bounds.hidden, "%s", *path);
        }
    }
    return bounds;
}

static void environment_make(struct host_command *environment, const char *workspace,
                             uint64_t memory_bytes)
{
    for (size_t index = 0; index < COUNT_OF(inherited); index++) {
        const char *value = getenv(inherited[index]);
        if (value) {
            host_command_add(environment, "%s=%s", inherited[index], value);
        }
    }
    host_command_add(environment, "TMPDIR=%s", workspace);
    host_command_add(environment, "CUDA_VISIBLE_DEVICES=");
    if (HAS_ADDRESS_SANITIZER) {
        const char *options = getenv("ASAN_OPTIONS");
        host_command_add(environment,
                         "ASAN_OPTIONS=%s:quarantine_size_mb=16:"
                         "hard_rss_limit_mb=%" PRIu64,
                         options ? options : "", memory_bytes / MIB);
    }
}

int process_spawn(uv_loop_t *loop, uv_process_t *process, uv_exit_cb exited, const char *workspace,
                  const struct child_bounds *bounds)
{
    struct host_command command = {0};
    host_command_add_all(&command,
                         (const char *[]){"grd", COMPILER_CHILD_ARGUMENT, workspace, NULL});
    host_command_add(&command, "%d", getpid());
    host_command_add(&command, "%" PRIu64, bounds->memory_bytes);
    host_command_add(&command, "%" PRIu64, bounds->timeout_ms);
    for (size_t index = 0; index < bounds->hidden.count; index++) {
        host_command_add(&command, "%s", bounds->hidden.items[index]);
    }
    struct host_command environment = {0};
    environment_make(&environment, workspace, bounds->memory_bytes);
    // With no streams listed, the three standard ones are /dev/null.
    uv_process_options_t options = {
        .exit_cb = exited,
        .file = OWN_PROGRAM,
        .args = command.words,
        .env = environment.words,
        .flags = UV_PROCESS_DETACHED,
    };
    int status = uv_spawn(loop, process, &options);
    host_command_fini(&command);
    host_command_fini(&environment);
    return status;
}

// A child's own children become this process's as it dies, so that their ends can be awaited too.
void process_end_now(const uv_process_t *process)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    kill(-process->pid, SIGKILL);
    while (TEMP_FAILURE_RETRY(waitpid(-process->pid, NULL, 0)) > 0) {
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void process_explain(int64_t status, int signal_number, const struct child_bounds *bounds,
                     struct error *error)
{
    if (status == CHILD_EXIT_NO_MEMORY) {
        overrun_of_memory(error, bounds->memory_bytes);
    } else if (signal_number == SIGXCPU) {
        overrun_of_time(error, bounds->timeout_ms);
    } else if (signal_number == SIGXFSZ) {
        overrun_of_file_size(error);
    } else if (signal_number) {
        error_set(error, ERROR_COMPILE_FAILED, "the compiler crashed: %s (signal %d)",
                  strsignal(signal_number), signal_number);
    } else {
        error_set(error, ERROR_COMPILE_FAILED, "the compiler crashed: exit status %" PRId64,
                  status);
    }
}

void process_collect(const char *workspace, const struct child_bounds *bounds,
                     struct build_outcome *outcome)
{
    if (outcome->error.code == ERROR_NONE) {
        workspace_collect(workspace, outcome);
    }
    char *messages = workspace_read_messages(workspace);
    if (outcome->error.code == ERROR_COMPILE_FAILED || outcome->error.code == ERROR_FAILED) {
        // The PTX assembler complains there, and not in its log.
        overrun_recognize(&outcome->error, messages, bounds->memory_bytes, bounds->timeout_ms);
    }
    char *rest = NULL;
    for (char *line = strtok_r(messages, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        log_warning(LOG_COMPILE, "the compiler's process said: %s", line);
    }
    free(messages);
}
