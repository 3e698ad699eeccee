// Runs the host's compiler and waits for it.
#pragma once

#include "base/buffer.h"
#include "protocol/error.h"

// A command line under construction. Zeroed, it is empty.
struct host_command {
    char **words;
    size_t count;
    uint64_t memory_bytes; // the address space of each process; 0 for no bound
};

void host_command_add(struct host_command *command, const char *format, ...) PRINTF_LIKE(2, 3);
// `words` ends with NULL.
void host_command_add_all(struct host_command *command, const char *const *words);
void host_command_fini(struct host_command *command);

// The PATH that commands are found on, and get.
const char *host_search_path(void);

// Runs the command in `folder`, appends what it printed to `log`, and frees it. Fails with
// `compile_failed` if it ran and did not succeed, and with `unsupported` if it could not be run.
bool host_command_run(struct host_command *command, const char *folder, struct buffer *log,
                      struct error *error);
