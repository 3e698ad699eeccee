// The child's whole life: read the job, give up what a compiler has no use for, run one backend,
// write the outcome. It leads a process group of its own, so that one signal ends it along with
// any compiler that it has started.
#include "base/allocate.h"
#include "daemon/compile/compiler.h"
#include "daemon/compile/confine.h"
#include "daemon/compile/files.h"
#include "daemon/compile/overrun.h"
#include "daemon/compile/process.h"
#include "daemon/compile/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

static void require(bool has_worked, const char *step)
{
    if (!has_worked) {
        fprintf(stderr, "cannot %s: %s\n", step, strerror(errno));
        _exit(EXIT_FAILURE);
    }
}

static void end_process_group(int signal_number)
{
    (void)signal_number;
    kill(-getpid(), SIGKILL);
}

// Much code aborts when an allocation fails, or uses the null pointer. errno still tells.
static void end_by_crash(int signal_number)
{
    if (errno == ENOMEM) {
        _exit(CHILD_EXIT_NO_MEMORY);
    }
    raise(signal_number);
}

static bool child_handle_signals(void)
{
    struct sigaction hangup = {.sa_handler = end_process_group};
    struct sigaction crash = {.sa_handler = end_by_crash, .sa_flags = (int)SA_RESETHAND};
    return sigaction(SIGHUP, &hangup, NULL) == 0 && sigaction(SIGABRT, &crash, NULL) == 0 &&
           sigaction(SIGSEGV, &crash, NULL) == 0;
}

// Keeps nothing of the daemon's but its life, which the child's ends with.
static void child_detach(const char *workspace, pid_t daemon)
{
    closefrom(STDERR_FILENO + 1);
    char *path = allocate_format("%s/" WORKSPACE_MESSAGES, workspace);
    int messages = open(path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
    require(messages >= 0 && dup2(messages, STDERR_FILENO) >= 0 && close(messages) == 0,
            "open its workspace");
    free(path);
    // The daemon may have died before the signal was asked for.
    require(child_handle_signals() && prctl(PR_SET_PDEATHSIG, SIGHUP) == 0 && getppid() == daemon,
            "tie its life to the daemon's");
    prctl(PR_SET_NAME, "grd-compile");
}

// The first errors are the ones that matter.
static char *log_shorten(struct buffer *log)
{
    if (log->size == 0) {
        return NULL;
    }
    return allocate_format("%.*s%s", (int)min_u64(log->size, LOG_MAX_SIZE), log->data,
                           log->size > LOG_MAX_SIZE ? "\n[the rest of the log is left out]\n" : "");
}

static bool image_check_size(const struct image *image, struct error *error)
{
    return image->binary_size <= COMPILE_MAX_IMAGE_SIZE ||
           FAIL(error, ERROR_LIMIT, "a compiled module may have at most %" PRIu64 " MiB",
                COMPILE_MAX_IMAGE_SIZE / MIB);
}

// No compiler sees anything of the client's before confine().
static struct build_outcome child_build(const struct backend_job *job,
                                        struct confinement *confinement)
{
    struct build_outcome outcome = {.image = image_create()};
    struct error *error = &outcome.error;
    struct buffer log = {0};
    bool is_host = strcmp(job->recipe->architecture, ARCHITECTURE_HOST) == 0;
    (is_host ? backend_prepare_host : backend_prepare_cuda)(job, &confinement->readable);
    if (confine(confinement, error) &&
        (is_host ? backend_build_host : backend_build_cuda)(job, outcome.image, &log, error) &&
        image_check_size(outcome.image, error)) {
        free(outcome.image->log);
        outcome.image->log = log_shorten(&log);
    } else {
        image_release(outcome.image);
        outcome.image = NULL;
        overrun_recognize(error, buffer_string(&log), job->memory_bytes, confinement->timeout_ms);
        outcome.log = log_shorten(&log);
    }
    buffer_fini(&log);
    return outcome;
}

int compiler_child_main(int argument_count, char **arguments)
{
    if (argument_count < CHILD_FIRST_HIDDEN_PATH) {
        fputs("grd: " COMPILER_CHILD_ARGUMENT " is for the daemon's own use\n", stderr);
        return EXIT_FAILURE;
    }
    const char *workspace = arguments[CHILD_WORKSPACE];
    child_detach(workspace, (pid_t)strtol(arguments[CHILD_DAEMON_PID], NULL, 10));
    struct confinement confinement = {
        .workspace = workspace,
        .memory_bytes = strtoull(arguments[CHILD_MEMORY_BYTES], NULL, 10),
        .timeout_ms = strtoull(arguments[CHILD_TIMEOUT_MS], NULL, 10),
    };
    for (int index = CHILD_FIRST_HIDDEN_PATH; index < argument_count; index++) {
        char *path = path_resolve(arguments[index]);
        paths_add(&confinement.hidden, "%s", path);
        free(path);
    }
    // Other clients' builds lie beside this one.
    paths_add(&confinement.hidden, "%s", path_resolve(allocate_format("%s/..", workspace)));

    struct buffer input = {0};
    struct recipe recipe;
    struct backend_job job = {.scratch_dir = allocate_format("%s/" WORKSPACE_SCRATCH, workspace),
                              .memory_bytes = confinement.memory_bytes};
    require(buffer_append_file(&input, allocate_format("%s/" WORKSPACE_JOB, workspace)) &&
                archive_read_job(input.data, input.size, &job, &recipe),
            "read its job");
    job.cuda_home = *job.cuda_home == '/' ? job.cuda_home : path_resolve(job.cuda_home);
    // NVRTC looks for headers in the working folder, too.
    require(mkdir(job.scratch_dir, S_IRWXU) == 0 && chdir(job.scratch_dir) == 0,
            "make its scratch folder");

    struct build_outcome outcome = child_build(&job, &confinement);
    struct buffer output = {0};
    archive_write_outcome(&output, &outcome);
    if (output.failed) {
        _exit(CHILD_EXIT_NO_MEMORY);
    }
    require(
        file_write(allocate_format("%s/" WORKSPACE_OUTCOME, workspace), output.data, output.size),
        "write its result");
    // A client is waiting, and tearing the compiler down in order would only take time.
    _exit(EXIT_SUCCESS);
}
