#include "daemon/compile/host_process.h"

#include "base/allocate.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOG_MAX_SIZE (64 * KIB)

void host_command_add(struct host_command *command, const char *format, ...)
{
    char *word = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&word, format, arguments);
    va_end(arguments);
    command->words = reallocate_array(command->words, command->count + 2, sizeof(char *));
    command->words[command->count++] = allocated(size < 0 ? NULL : word);
    command->words[command->count] = NULL;
}

void host_command_add_all(struct host_command *command, const char *const *words)
{
    for (; *words; words++) {
        host_command_add(command, "%s", *words);
    }
}

static void host_command_fini(struct host_command *command)
{
    for (size_t i = 0; i < command->count; i++) {
        free(command->words[i]);
    }
    free(command->words);
    *command = (struct host_command){0};
}

// Gives 0 or an errno. The environment is bare, so that nothing in the daemon's changes a build
// behind the cache's back, and messages are in the language that the backend reads.
static int spawn(char **words, const char *folder, int output, pid_t *child)
{
    const char *path = getenv("PATH");
    struct host_command environment = {0};
    host_command_add(&environment, "PATH=%s", path ? path : "/usr/bin:/bin");
    host_command_add_all(&environment, (const char *[]){"LC_ALL=C", "TMPDIR=.", NULL});

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    int failure = posix_spawnp(child, words[0], &actions, NULL, words, environment.words);
    posix_spawn_file_actions_destroy(&actions);
    host_command_fini(&environment);
    return failure;
}

static void drain(int descriptor, struct buffer *log)
{
    char piece[4096];
    ssize_t size = 0;
    while ((size = TEMP_FAILURE_RETRY(read(descriptor, piece, sizeof(piece)))) > 0) {
        if (log->size < LOG_MAX_SIZE) {
            buffer_append(log, piece, (size_t)size);
        }
    }
}

static bool run(char **words, const char *folder, struct buffer *log, struct error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return FAIL(error, ERROR_FAILED, "cannot make a pipe: %s", strerror(errno));
    }
    pid_t child = 0;
    int failure = spawn(words, folder, ends[1], &child);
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
    bool succeeded = run(command->words, folder, log, error);
    host_command_fini(command);
    return succeeded;
}
