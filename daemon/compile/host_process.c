#include "daemon/compile/host_process.h"

#include "base/allocate.h"
#include "daemon/compile/backend.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

void host_command_add(struct host_command *command, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *word = allocate_format_list(format, arguments);
    va_end(arguments);
    command->words = reallocate_array(command->words, command->count + 2, sizeof(char *));
    command->words[command->count++] = word;
    command->words[command->count] = NULL;
}

void host_command_add_all(struct host_command *command, const char *const *words)
{
    for (; *words; words++) {
        host_command_add(command, "%s", *words);
    }
}

void host_command_fini(struct host_command *command)
{
    for (size_t i = 0; i < command->count; i++) {
        free(command->words[i]);
    }
    free(command->words);
    *command = (struct host_command){0};
}

const char *host_search_path(void)
{
    const char *path = getenv("PATH");
    return path ? path : "/usr/bin:/bin";
}

// Gives 0 or an errno. posix_spawn() cannot set a limit, and the daemon is too large to fork.
static int start(const struct host_command *command, char **environment, const char *folder,
                 int output, pid_t *child)
{
    struct rlimit memory;
    getrlimit(RLIMIT_AS, &memory);
    if (command->memory_bytes) {
        memory.rlim_cur = min_u64(memory.rlim_cur, command->memory_bytes);
        memory.rlim_max = memory.rlim_cur;
    }
    volatile int failure = 0;
    // NOLINTBEGIN(clang-analyzer-*fork): these are bare system calls, as in posix_spawn()
    pid_t started = vfork();
    if (started == 0) {
        if (chdir(folder) == 0 && dup2(output, STDOUT_FILENO) >= 0 &&
            dup2(output, STDERR_FILENO) >= 0 && setrlimit(RLIMIT_AS, &memory) == 0) {
            execvpe(command->words[0], command->words, environment);
        }
        failure = errno;
        _exit(EXIT_FAILURE);
    }
    // NOLINTEND(clang-analyzer-*fork)
    if (started < 0) {
        return errno;
    }
    if (failure) {
        TEMP_FAILURE_RETRY(waitpid(started, NULL, 0));
    }
    *child = started;
    return failure;
}

// The environment is bare, so that nothing in the daemon's changes a build behind the cache's back,
// and messages are in the language that the backend reads. Where g++ is really ccache, that could
// not reach its cache.
static int spawn(const struct host_command *command, const char *folder, int output, pid_t *child)
{
    struct host_command environment = {0};
    host_command_add(&environment, "PATH=%s", host_search_path());
    host_command_add_all(&environment,
                         (const char *[]){"LC_ALL=C", "TMPDIR=.", "CCACHE_DISABLE=1", NULL});
    int failure = start(command, environment.words, folder, output, child);
    host_command_fini(&environment);
    return failure;
}

static void drain(int descriptor, struct buffer *log)
{
    char piece[4096];
    ssize_t size = 0;
    while ((size = TEMP_FAILURE_RETRY(read(descriptor, piece, sizeof(piece)))) > 0) {
        if (log->size <= LOG_MAX_SIZE) {
            buffer_append(log, piece, (size_t)size);
        }
    }
}

static bool run(const struct host_command *command, const char *folder, struct buffer *log,
                struct error *error)
{
    char **words = command->words;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return FAIL(error, ERROR_FAILED, "cannot make a pipe: %s", strerror(errno));
    }
    pid_t child = 0;
    int failure = spawn(command, folder, ends[1], &child);
    close(ends[1]);
    drain(ends[0], log);
    close(ends[0]);
    if (failure) {
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the CPU device needs a C++ compiler, and %s cannot be run: %s", words[0],
                    strerror(failure));
    }
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || status != 0) {
        return FAIL(error, ERROR_COMPILE_FAILED, "%s failed", words[0]);
    }
    return true;
}

bool host_command_run(struct host_command *command, const char *folder, struct buffer *log,
                      struct error *error)
{
    bool succeeded = run(command, folder, log, error);
    host_command_fini(command);
    return succeeded;
}
