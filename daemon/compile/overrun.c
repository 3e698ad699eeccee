#include "daemon/compile/overrun.h"

#include "daemon/compile/confine.h"

#include <inttypes.h>
#include <string.h>

// A refused allocation leaves no mark but the compiler's last words. A source that has the
// compiler repeat them misleads only its author.
static const char *const memory_phrases[] = {
    "memory exhausted",          // GCC and binutils
    "out of memory allocating",  // their libiberty
    "Cannot allocate memory",    // ENOMEM
    "failed to map segment",     // the loader
    "error: out of memory",      // NVRTC's front end
    "NVRTC_ERROR_OUT_OF_MEMORY", // its optimizer
    "Memory allocation failure", // the PTX assembler
    "hard rss limit exhausted",  // AddressSanitizer
    NULL,
};
static const char *const file_phrases[] = {"File size limit exceeded", "File too large", NULL};
static const char *const time_phrases[] = {"CPU time limit exceeded", NULL};

void overrun_of_memory(struct error *error, uint64_t memory_bytes)
{
    error_set(error, ERROR_LIMIT,
              "the compiler needs more than %" PRIu64 " MiB of memory (compile_memory)",
              memory_bytes / MIB);
}

void overrun_of_time(struct error *error, uint64_t timeout_ms)
{
    error_set(error, ERROR_TIMEOUT,
              "the compiler ran for more than %" PRIu64 " ms (compile_timeout_ms)", timeout_ms);
}

void overrun_of_file_size(struct error *error)
{
    error_set(error, ERROR_LIMIT, "the compiler may write no file of more than %" PRIu64 " MiB",
              COMPILE_MAX_FILE_SIZE / MIB);
}

static bool is_said(const char *const *phrases, const struct error *error, const char *log)
{
    for (; *phrases; phrases++) {
        if (strstr(error->message, *phrases) || strstr(log, *phrases)) {
            return true;
        }
    }
    return false;
}

void overrun_recognize(struct error *error, const char *log, uint64_t memory_bytes,
                       uint64_t timeout_ms)
{
    if (memory_bytes && is_said(memory_phrases, error, log)) {
        overrun_of_memory(error, memory_bytes);
    } else if (is_said(file_phrases, error, log)) {
        overrun_of_file_size(error);
    } else if (timeout_ms && is_said(time_phrases, error, log)) {
        overrun_of_time(error, timeout_ms);
    }
}
