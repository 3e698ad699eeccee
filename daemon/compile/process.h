// The child as the daemon sees it: how it is started and ended, and what its end means.
#pragma once

#include "daemon/compile/archive.h"
#include "daemon/compile/compiler.h"
#include "daemon/compile/paths.h"
#include "protocol/error.h"

#include <uv.h>

#define OWN_PROGRAM "/proc/self/exe"

// The child's command line. Its bounds are not in the job, because they do not change an image.
enum child_argument {
    CHILD_WORKSPACE = 2,
    CHILD_DAEMON_PID,
    CHILD_MEMORY_BYTES,
    CHILD_TIMEOUT_MS,
    CHILD_FIRST_HIDDEN_PATH,
};

// The child's exit status when it crashes for want of memory.
#define CHILD_EXIT_NO_MEMORY 12

struct child_bounds {
    uint64_t memory_bytes;
    uint64_t timeout_ms;
    struct paths hidden;
};

struct child_bounds child_bounds_from(const struct compiler_options *options);

// Gives uv_spawn()'s result. The child leads a process group.
int process_spawn(uv_loop_t *loop, uv_process_t *process, uv_exit_cb exited, const char *workspace,
                  const struct child_bounds *bounds);

// Kills the child's group, and waits until all of it has gone.
void process_end_now(const uv_process_t *process);

// For a child that did not exit with success.
void process_explain(int64_t status, int signal_number, const struct child_bounds *bounds,
                     struct error *error);

// Once the child has ended: fills in the outcome unless it has an error already, and logs what the
// child wrote to its standard error. It blocks.
void process_collect(const char *workspace, const struct child_bounds *bounds,
                     struct build_outcome *outcome);
