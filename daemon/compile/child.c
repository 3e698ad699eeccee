// The child's whole life: read the job, give up what a compiler has no use for, run one backend,
// write the outcome. It leads a process group of its own, so that one signal ends it along with
// any compiler that it has started.
#include "base/allocate.h"
#include "daemon/compile/compiler.h"
#include "daemon/compile/files.h"
#include "daemon/compile/workspace.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOG_MAX_SIZE (64 * KIB)

static void end_process_group(int signal_number)
{
    (void)signal_number;
    kill(-getpid(), SIGKILL);
}

// Everything that restricts the child belongs here: nothing of the client's has been parsed yet,
// and the job names all that a backend needs.
static bool child_confine(const struct backend_job *job)
{
    closefrom(STDERR_FILENO + 1);
    struct sigaction action = {.sa_handler = end_process_group};
    return sigaction(SIGHUP, &action, NULL) == 0 && prctl(PR_SET_PDEATHSIG, SIGHUP) == 0 &&
           prctl(PR_SET_NAME, "grd-compile") == 0 &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0 &&
           setenv("TMPDIR", job->scratch_dir, true) == 0 &&
           setenv("CUDA_VISIBLE_DEVICES", "", true) == 0;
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

static struct build_outcome child_build(const struct backend_job *job)
{
    struct build_outcome outcome = {.image = image_create()};
    struct buffer log = {0};
    bool is_built = strcmp(job->recipe->architecture, ARCHITECTURE_HOST) == 0
                        ? backend_build_host(job, outcome.image, &log, &outcome.error)
                        : backend_build_cuda(job, outcome.image, &log, &outcome.error);
    if (is_built) {
        free(outcome.image->log);
        outcome.image->log = log_shorten(&log);
    } else {
        image_release(outcome.image);
        outcome.image = NULL;
        outcome.log = log_shorten(&log);
    }
    buffer_fini(&log);
    return outcome;
}

static void require(bool has_worked, const char *step)
{
    if (!has_worked) {
        fprintf(stderr, "grd: the compiler's process cannot %s: %s\n", step, strerror(errno));
        _exit(EXIT_FAILURE);
    }
}

int compiler_child_main(int argument_count, char **arguments)
{
    if (argument_count != 3) {
        fputs("grd: " COMPILER_CHILD_ARGUMENT " is for the daemon's own use\n", stderr);
        return EXIT_FAILURE;
    }
    const char *workspace = arguments[2];
    struct buffer input = {0};
    struct recipe recipe;
    struct backend_job job = {.scratch_dir = allocate_format("%s/" WORKSPACE_SCRATCH, workspace)};
    require(buffer_append_file(&input, allocate_format("%s/" WORKSPACE_JOB, workspace)) &&
                archive_read_job(input.data, input.size, &job, &recipe),
            "read its job");
    require(mkdir(job.scratch_dir, S_IRWXU) == 0, "make its scratch folder");
    require(child_confine(&job), "confine itself");

    struct build_outcome outcome = child_build(&job);
    struct buffer output = {0};
    archive_write_outcome(&output, &outcome);
    require(!output.failed && file_write(allocate_format("%s/" WORKSPACE_OUTCOME, workspace),
                                         output.data, output.size),
            "write its result");
    // A client is waiting, and tearing the compiler down in order would only take time.
    _exit(EXIT_SUCCESS);
}
