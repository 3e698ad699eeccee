// The private temporary folder through which the daemon and one child talk. The daemon leaves the
// job there; the child leaves the outcome, and has a folder inside it for scratch files. The child
// writes nowhere else. These functions block.
#pragma once

#include "daemon/compile/archive.h"

#define WORKSPACE_JOB "job"
#define WORKSPACE_MESSAGES "messages" // the child's standard error
#define WORKSPACE_OUTCOME "outcome"
#define WORKSPACE_SCRATCH "scratch"

// Gives the folder's absolute path, for workspace_remove(), or NULL.
char *workspace_create(const struct buffer *job, struct error *error);

// Fills in an empty outcome, with an error if the child left none.
void workspace_collect(const char *workspace, struct build_outcome *outcome);

// The start of what the child wrote to its standard error. The caller frees it.
char *workspace_read_messages(const char *workspace);

// Also frees the path.
void workspace_remove(char *workspace);
