#include "daemon/compile/workspace.h"

#include "base/allocate.h"
#include "daemon/compile/files.h"
#include "daemon/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define MESSAGES_MAX_SIZE (2 * KIB)

char *workspace_create(const struct buffer *job, struct error *error)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent == '/' ? parent : "/tmp";
    char *workspace = allocate_format("%s/grd-build-XXXXXX", parent);
    if (!mkdtemp(workspace)) {
        error_set(error, ERROR_FAILED, "cannot make a folder for the compiler in %s: %s", parent,
                  strerror(errno));
        free(workspace);
        return NULL;
    }
    char *path = allocate_format("%s/" WORKSPACE_JOB, workspace);
    if (!file_write(path, job->data, job->size)) {
        error_set(error, ERROR_FAILED, "cannot write %s: %s", path, strerror(errno));
        workspace_remove(workspace);
        workspace = NULL;
    }
    free(path);
    return workspace;
}

void workspace_collect(const char *workspace, struct build_outcome *outcome)
{
    char *path = allocate_format("%s/" WORKSPACE_OUTCOME, workspace);
    struct buffer file = {0};
    if (!buffer_append_file(&file, path) || !archive_read_outcome(file.data, file.size, outcome)) {
        error_set(&outcome->error, ERROR_FAILED, "the compiler ended but left no readable result");
    }
    buffer_fini(&file);
    free(path);
}

char *workspace_read_messages(const char *workspace)
{
    char *path = allocate_format("%s/" WORKSPACE_MESSAGES, workspace);
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    free(path);
    char text[MESSAGES_MAX_SIZE];
    ssize_t size = file < 0 ? 0 : read(file, text, sizeof(text));
    if (file >= 0) {
        close(file);
    }
    return allocated(strndup(size > 0 ? text : "", size > 0 ? (size_t)size : 0));
}

void workspace_remove(char *workspace)
{
    if (!folder_remove(workspace)) {
        log_warning(LOG_COMPILE, "cannot remove %s: %s", workspace, strerror(errno));
    }
    free(workspace);
}
